package quota

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

// backend serves so many calls at a time, in the order they came.
type backend struct {
	takes time.Duration

	mu sync.Mutex
	// free is when each of its workers can start another call.
	free  []time.Time
	calls int
	took  time.Duration
}

func (b *backend) resize(capacity int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free = make([]time.Time, capacity)
}

func (b *backend) call() {
	b.mu.Lock()
	began := time.Now()
	worker := &b.free[slices.Index(b.free, slices.MinFunc(b.free, time.Time.Compare))]
	wait := max(worker.Sub(began), 0) + b.takes
	*worker = began.Add(wait)
	b.mu.Unlock()

	time.Sleep(wait)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls, b.took = b.calls+1, b.took+time.Since(began)
}

// watch returns the calls that ended in a span as a share of the most that can, which no fixed limit can beat, and
// their mean time as a multiple of the unloaded one.
func (b *backend) watch(span time.Duration) (goodput, latency float64) {
	b.mu.Lock()
	b.calls, b.took = 0, 0
	b.mu.Unlock()
	began := time.Now()
	time.Sleep(span)
	b.mu.Lock()
	defer b.mu.Unlock()
	return float64(b.calls) * b.takes.Seconds() / float64(len(b.free)) / time.Since(began).Seconds(), b.took.Seconds() / float64(b.calls) / b.takes.Seconds()
}

const adaptivePolicy = `{queues: {jobs: {delivery_quota: [backend]}}, quotas: {backend: {algorithm: concurrency, limit: 200, adaptive: true}}}`

// loads keep 210 calls wanting to run until ctx ends.
var loads = map[string]func(ctx context.Context, c *client.Client, b *backend, running *sync.WaitGroup){
	"callers": func(ctx context.Context, c *client.Client, b *backend, running *sync.WaitGroup) {
		for range 70 {
			running.Go(func() {
				for permit, err := c.Hold(ctx, "backend", 1); err == nil; permit, err = c.Hold(ctx, "backend", 1) {
					b.call()
					permit.Release(nil)
				}
			})
		}
	},
	"deliveries": func(ctx context.Context, c *client.Client, b *backend, running *sync.WaitGroup) {
		for range 200 {
			_, _ = c.PublishAsync(ctx, "jobs", nil)
		}
		running.Go(func() {
			_ = c.Consume(ctx, "jobs", func(context.Context, *client.Message) error {
				b.call()
				_, _ = c.PublishAsync(ctx, "jobs", nil)
				return nil
			}, client.Concurrency(70))
		})
	},
}

// followCapacity measures in a span that ends 10 s after each change of the backend.
func followCapacity(tb testing.TB, cluster *sluicetest.Cluster, load string, takes, span time.Duration) {
	ctx, stop := context.WithCancel(tb.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	b := &backend{takes: takes}
	b.resize(20)
	for _, node := range cluster.Nodes() {
		loads[load](ctx, node.Dial(), b, &running)
	}
	for _, capacity := range []int{20, 5, 50} {
		b.resize(capacity)
		time.Sleep(10*time.Second - span)
		goodput, latency := b.watch(span)
		if tb.Logf("capacity %d: goodput %.1f%%, latency %.2f times the unloaded", capacity, 100*goodput, latency); goodput < 0.9 || latency >= 2 {
			tb.Fail()
		}
	}
}

func TestAnAdaptiveQuotaFindsTheBackendsCapacity(t *testing.T) {
	t.Parallel()
	for load := range loads {
		t.Run(load, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				followCapacity(t, clustertest.ThreeNodes(t, sluicetest.Policy(adaptivePolicy)).Cluster, load, 100*time.Millisecond, 3*time.Second)
			})
		})
	}
}

// BenchmarkAdaptive is the same on the real clock, with sockets and disks.
func BenchmarkAdaptive(b *testing.B) {
	for load := range loads {
		for _, takes := range []time.Duration{20 * time.Millisecond, 100 * time.Millisecond} {
			b.Run(fmt.Sprint(load, "/", takes), func(b *testing.B) {
				for b.Loop() {
					followCapacity(b, sluicetest.New(b, sluicetest.Nodes(3), sluicetest.Policy(adaptivePolicy)), load, takes, 3*time.Second)
				}
			})
		}
	}
}

func TestEachKeyOfAnAdaptiveQuotaHasItsOwnLimit(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {hosts: {algorithm: concurrency, limit: 30, adaptive: true, per: key}}`)
		ctx, stop := context.WithTimeout(f.Ctx, 5*time.Second)
		defer stop()
		var callers sync.WaitGroup
		for key, capacity := range map[string]int{"small": 4, "large": 1000} {
			b := &backend{takes: 100 * time.Millisecond}
			b.resize(capacity)
			for i := range 40 {
				callers.Go(func() {
					for permit, err := f.via(i).Hold(ctx, "hosts", 1, client.QuotaKey(key)); err == nil; permit, err = f.via(i).Hold(ctx, "hosts", 1, client.QuotaKey(key)) {
						b.call()
						permit.Release(nil)
					}
				})
			}
		}
		callers.Wait()
		if small, large := *f.balance("hosts", "small").Limit, *f.balance("hosts", "large").Limit; small > 8 || large < 20 {
			t.Errorf("the limits are %d and %d", small, large)
		}
	})
}

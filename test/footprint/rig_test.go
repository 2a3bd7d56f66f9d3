package footprint

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	memoryLimit = 64 * mib

	targetRSS           = memoryLimit + 128*mib
	targetFirstDelivery = 3 * time.Second
	targetDrainedDisk   = 256 * mib
)

var shrink = flag.Int("shrink", 1, "divide every workload by this, to try the benchmarks out")

func scaled(n int) int { return max(n / *shrink, 1) }

func TestMain(m *testing.M) { proc.Main(m) }

// rig is a cluster under measurement.
type rig struct {
	*proc.Cluster
	b       *testing.B
	clients []*client.Client
	peakRSS int64
}

// measure runs a workload on three fresh nodes, and reports the most memory that any of them had.
func measure(b *testing.B, workload func(*rig)) {
	var peak int64
	for b.Loop() {
		r := &rig{Cluster: proc.Start(b, 3, "--memory-limit", strconv.Itoa(memoryLimit), "--pprof"), b: b}
		b.Cleanup(r.closeClients)
		workload(r)
		r.kill()
		peak = max(peak, r.peakRSS)
	}
	report(b, "peak-RSS-MiB", float64(peak)/mib, targetRSS/mib)
}

// report logs the figure too, because a benchmark that fails prints no metrics.
func report(b *testing.B, unit string, got, target float64) {
	b.Helper()
	b.ReportMetric(got, unit)
	b.Logf("%s: %.2f", unit, got)
	if got > target {
		b.Errorf("%s is over its target of %g", unit, target)
	}
}

func (r *rig) kill() {
	for _, n := range r.Nodes {
		_, peak := n.RSS()
		r.peakRSS = max(r.peakRSS, peak)
	}
	r.Kill()
}

// dial spreads clients over the nodes by their number.
func (r *rig) dial(number int) *client.Client {
	c, err := client.Dial(r.b.Context(), r.Nodes[number%len(r.Nodes)].Addr()+","+r.Servers())
	testkit.Must(r.b, err)
	r.clients = append(r.clients, c)
	return c
}

// closeClients does so all at once, because each may wait for a cluster that is gone.
func (r *rig) closeClients() {
	var closing sync.WaitGroup
	for _, c := range r.clients {
		closing.Go(func() { c.Close() })
	}
	closing.Wait()
}

// load is messages of one size, published as fast as the cluster takes them.
type load struct {
	messages, size, producers int
	// address gives the destination and the options of the i-th message.
	address func(i int) (string, []client.PublishOption)
}

func to(queue string, options ...client.PublishOption) func(int) (string, []client.PublishOption) {
	return func(int) (string, []client.PublishOption) { return queue, options }
}

// publish returns when all of a load is confirmed.
func (r *rig) publish(l load) { testkit.Must(r.b, r.startPublishing(l).Wait()) }

func (r *rig) startPublishing(l load) *errgroup.Group {
	body := make([]byte, l.size)
	rand.Read(body)
	producers, ctx := errgroup.WithContext(r.b.Context())
	clients := make([]*client.Client, l.producers)
	for p := range clients {
		clients[p] = r.dial(p)
	}
	for p, c := range clients {
		producers.Go(func() error {
			for i := p; i < l.messages; i += l.producers {
				queue, options := l.address(i)
				if _, err := c.PublishAsync(ctx, queue, body, options...); err != nil {
					return err
				}
			}
			return c.Flush(ctx)
		})
	}
	return producers
}

// drain acks so many messages of a queue, and returns how many that was a second.
func (r *rig) drain(queue string, messages int) float64 {
	c, start := r.dial(0), time.Now()
	testkit.Must(r.b, c.Consume(r.b.Context(), queue, ack, client.MaxMessages(messages), client.Concurrency(8)))
	return float64(messages) / time.Since(start).Seconds()
}

// consumeMeanwhile consumes until the benchmark ends. What it is there for is checked by its effect.
func consumeMeanwhile(b *testing.B, c *client.Client, queue string, handler client.Handler, options ...client.ConsumeOption) {
	go func() { _ = c.Consume(b.Context(), queue, handler, options...) }()
}

func ack(context.Context, *client.Message) error { return nil }

// firstDeliveryAfterCrash kills every node, and times from their start to one message of a queue.
func (r *rig) firstDeliveryAfterCrash(queue string) {
	r.kill()
	start := time.Now()
	r.Start()
	var took time.Duration
	testkit.Must(r.b, r.dial(0).Consume(r.b.Context(), queue, func(context.Context, *client.Message) error {
		took = time.Since(start)
		return nil
	}, client.MaxMessages(1)))
	report(r.b, "first-delivery-s", took.Seconds(), targetFirstDelivery.Seconds())
}

// largestDir is the size of the largest data directory, in MiB. Hard links count once.
func (r *rig) largestDir() float64 {
	var largest int64
	for _, n := range r.Nodes {
		largest = max(largest, n.DiskUsed())
	}
	return float64(largest) / mib
}

func (r *rig) diskAfterAMinute() {
	time.Sleep(time.Minute / time.Duration(*shrink))
	report(r.b, "drained-disk-MiB", r.largestDir(), targetDrainedDisk/mib)
}

func (r *rig) untilStoreHolds(bytes int64) {
	testkit.Eventually(r.b, func() error {
		var usage admin.Usage
		if err := r.Nodes[0].Get("/v1/usage", &usage); err != nil || usage.Store.Used < bytes {
			return errors.Join(err, fmt.Errorf("the store holds %d bytes", usage.Store.Used))
		}
		return nil
	})
}

package quota

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func (f *fixture) publish(queue, key string, count int) {
	f.Helper()
	f.On(queue).Number(count, client.Key(key))
}

// arrivals counts the handlers that were started, by key.
type arrivals struct {
	mu    sync.Mutex
	byKey map[string]int
}

func (a *arrivals) count(key string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byKey[key]
}

// consume runs workers on every node until the test ends. A nil handler acks.
func (f *fixture) consume(queue string, workersPerNode int, handle func(*client.Message) error) *arrivals {
	a := &arrivals{byKey: map[string]int{}}
	handler := func(_ context.Context, m *client.Message) error {
		a.mu.Lock()
		a.byKey[m.Key]++
		a.mu.Unlock()
		if handle == nil {
			return nil
		}
		return handle(m)
	}
	ctx, stop := context.WithCancel(f.Ctx)
	var workers sync.WaitGroup
	for _, c := range f.clients {
		workers.Go(func() {
			if err := c.Consume(ctx, queue, handler, client.Concurrency(workersPerNode)); err != nil {
				f.Error(err)
			}
		})
	}
	f.Cleanup(func() {
		stop()
		workers.Wait()
	})
	return a
}

func (f *fixture) awaitAcked(queue string, count int) {
	f.Helper()
	testkit.Until(f, fmt.Sprint(count, " are acked"), func() bool { return f.queue(queue).Acked >= int64(count) })
}

func TestAPublishQuotaRefusesOneKeyAndStoresNothingOfIt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
queues: {jobs: {publish_quota: [site, shop], when_full: fail}}
quotas: {site: {rate: 100/d}, shop: {rate: 3/d, per: key}}`)
		for i := range 9 {
			_, err := f.via(i).Publish(f.Ctx, "jobs", nil, client.Key("ann"))
			if i < 3 {
				f.Must(err)
			} else if retry := f.refusal(err, client.ErrQuotaExceeded, "shop"); retry < 7*time.Hour {
				t.Errorf("retry in %v", retry)
			}
		}
		f.post(1, "/v1/queues/jobs/messages?key=ann", 429)
		f.post(2, "/v1/queues/jobs/messages?key=bob", 201)
		if ready, left := f.queue("jobs").Ready, *f.quota("site").Remaining; ready != 4 || left != 96 {
			t.Errorf("%d are stored and the site has %d left, want 4 and 96", ready, left)
		}
	})
}

func TestAPublishQuotaPacesBlockedProducersOnEveryNode(t *testing.T) {
	t.Parallel()
	for _, rule := range []string{"rate: 40/s, burst: 1", "algorithm: leaky-bucket, rate: 40/s", "algorithm: sliding-window, rate: 1/25ms"} {
		t.Run(rule, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := setUp(t, "{queues: {jobs: {publish_quota: [ingest]}}, quotas: {ingest: {"+rule+"}}}")
				began := time.Now()
				for i := range 21 {
					_, err := f.via(i).PublishAsync(f.Ctx, "jobs", nil)
					f.Must(err)
				}
				f.catchUp()
				testkit.Until(f, "all can be delivered", func() bool { return f.queue("jobs").Ready == 21 })
				f.notBefore(began, 500*time.Millisecond, "21 publishes at 40/s")
			})
		})
	}
}

func TestAMessageCanCostItsBytes(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
queues: {jobs: {publish_quota: [in], delivery_quota: [out], when_full: fail}}
quotas: {in: {rate: 1000/300d, cost: bytes}, out: {rate: 700/300d, cost: bytes}}`)
		publish := func(size int) error {
			_, err := f.via(size).Publish(f.Ctx, "jobs", make([]byte, size))
			return err
		}
		f.refusal(publish(1001), client.ErrOverBurst, "in")
		f.Must(publish(600))
		f.refusal(publish(401), client.ErrQuotaExceeded, "in")
		f.Must(publish(400))

		f.consume("jobs", 1, nil)
		f.awaitAcked("jobs", 1)
		if ready, left := f.queue("jobs").Ready, *f.quota("out").Remaining; ready != 1 || left != 100 {
			t.Errorf("%d wait and %d bytes may still be delivered, want 1 and 100", ready, left)
		}
	})
}

func TestADeliveryQuotaHoldsWhateverTheNumberOfWorkers(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
queues: {"hooks.*": {delivery_quota: [shop]}}
quotas: {shop: {algorithm: sliding-window, rate: 10/h, per: key, overrides: {big: {rate: 30/h}}}}`)
		for _, queue := range []string{"hooks.paid", "hooks.sent"} {
			f.publish(queue, "big", 50)
			f.publish(queue, "small", 50)
			f.publish(queue, "calm", 2)
		}
		paid, sent := f.consume("hooks.paid", 8, nil), f.consume("hooks.sent", 8, nil)
		testkit.Until(f, "44 are acked", func() bool { return f.queue("hooks.paid").Acked+f.queue("hooks.sent").Acked >= 44 })
		for key, want := range map[string]int{"big": 30, "small": 10, "calm": 4} {
			if got := paid.count(key) + sent.count(key); got != want {
				t.Errorf("%s got %d from the two queues, want %d", key, got, want)
			}
		}

		f.set(`quotas: {shop: {algorithm: sliding-window, rate: 100/h, per: key, overrides: {big: {rate: 100/h}}}}`)
		f.awaitAcked("hooks.paid", 102)
		f.awaitAcked("hooks.sent", 102)
	})
}

func TestAThrottledKeyHoldsUpNoOtherAndItsWaitCostsNothing(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
queues: {jobs: {delivery_quota: [shop]}}
quotas: {shop: {rate: 1/h, per: key}}`)
		f.publish("jobs", "A", clustertest.Size(500, 5000, 100_000))
		arrivals := f.consume("jobs", 2, nil)
		f.awaitAcked("jobs", 1)
		f.publish("jobs", "B", 1)
		f.awaitAcked("jobs", 2)
		f.expectNothingLogged(func() { time.Sleep(1200 * time.Millisecond) })
		if a, b := arrivals.count("A"), arrivals.count("B"); a != 1 || b != 1 {
			t.Errorf("A got %d and B %d, want one each", a, b)
		}
	})
}

func TestAConcurrencyQuotaBoundsRunningHandlersAcrossQueues(t *testing.T) {
	t.Parallel()
	for _, per := range []string{"none", "key"} {
		t.Run("per "+per, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := setUp(t, `{queues: {"jobs.*": {delivery_quota: [pool]}}, quotas: {pool: {algorithm: concurrency, limit: 2, per: `+per+`}}}`)
				var running atomic.Int64
				for _, queue := range []string{"jobs.a", "jobs.b"} {
					f.publish(queue, "shard", 20)
					f.consume(queue, 4, func(*client.Message) error {
						defer running.Add(-1)
						if now := running.Add(1); now > 2 {
							t.Errorf("%d handlers run", now)
						}
						time.Sleep(2 * time.Millisecond)
						return nil
					})
				}
				f.awaitAcked("jobs.a", 20)
				f.awaitAcked("jobs.b", 20)
			})
		})
	}
}

func TestAWorkerThatLeavesGivesUpItsDeliveriesPermit(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `{queues: {jobs: {delivery_quota: [pool]}}, quotas: {pool: {algorithm: concurrency, limit: 1}}}`)
		f.publish("jobs", "", 2)
		worker, started := f.dial(1), make(chan struct{}, 2)
		go func() {
			_ = worker.Consume(f.Ctx, "jobs", func(context.Context, *client.Message) error {
				started <- struct{}{}
				return nil
			}, client.ManualAck())
		}()
		testkit.Receive(f, started)
		f.expectAdmitted(0, 3, "pool", "")
		f.Must(worker.Close())
		f.consume("jobs", 1, nil)
		f.awaitAcked("jobs", 2)
	})
}

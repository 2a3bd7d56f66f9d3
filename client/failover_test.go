package client_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

// stream publishes rising numbers until the function that it returns says how many.
func stream(f fixture) (stop func() int) {
	done, total := make(chan struct{}), make(chan int)
	go func() {
		for n := 0; ; n++ {
			select {
			case <-done:
				total <- n
				return
			default:
			}
			if _, err := f.Client.PublishAsync(f.Ctx, f.Queue, fmt.Append(nil, n)); err != nil {
				f.Error(err)
				<-done
			}
			if n%10 == 0 {
				time.Sleep(5 * time.Millisecond)
			}
		}
	}()
	return func() int {
		f.Helper()
		close(done)
		n := <-total
		f.Must(f.Client.Flush(f.Ctx))
		return n
	}
}

// progress waits until some more messages are stored.
func progress(f fixture) {
	f.Helper()
	before := f.AwaitInfo(func(admin.QueueInfo) bool { return true }).Published
	f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Published > before+100 })
}

func TestPublishesAreStoredOnceAndInOrderThroughLeaderKills(t *testing.T) {
	f := clustertest.OnSockets(t)
	cluster := f.Cluster
	f = f.Dial(cluster.Leader().Addr() + "," + cluster.Addr())
	stop := stream(f)
	for range 3 {
		progress(f)
		leader := cluster.Leader()
		leader.Kill()
		progress(f)
		leader.Restart()
	}
	counting(f, 0, f.Take(stop()))
	awaitEmpty(f)
}

func TestARollingRestartShowsNoErrorAndNoDuplicate(t *testing.T) {
	f := clustertest.OnSockets(t)
	f = f.Dial(f.Cluster.Addr(), client.OnError(func(err error) { t.Error(err) }))
	var runs sync.Map
	stopConsuming := f.Consume(func(ctx context.Context, m *client.Message) error {
		if _, twice := runs.LoadOrStore(string(m.Body), true); twice {
			t.Errorf("message %s ran twice", m.Body)
		}
		time.Sleep(5 * time.Millisecond)
		if m.ID%2 == 0 {
			return nil
		}
		tx := f.Client.Begin()
		tx.Publish(f.Queue+".done", m.Body)
		tx.Ack(m)
		return tx.Commit(ctx)
	}, client.Concurrency(64))
	stop := stream(f)
	for _, node := range f.Cluster.Nodes() {
		progress(f)
		node.Stop()
		progress(f)
		node.Restart()
	}
	total := int64(stop())
	f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Published == total && q.Acked == total })
	stopConsuming()
}

func TestAConsumerOutlastsAnOutageThatFailsOtherCalls(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t).Via(0, client.GiveUpAfter(2*time.Second))
		f.Number(1)
		held := make(chan *client.Message, 2)
		stop := f.Consume(into(held), client.ManualAck())
		before := testkit.Receive(f, held)

		f.Cluster.Nodes()[0].Kill()
		testkit.ErrorIs(f, f.Client.Acquire(f.Ctx, "any", 1), client.ErrUnavailable)
		_, err := before.Ack().Wait(f.Ctx)
		testkit.ErrorIs(f, err, client.ErrLeaseExpired)
		f.Cluster.Nodes()[0].Restart()

		after := testkit.Receive(f, held)
		if after.ID != before.ID || !after.Redelivered {
			t.Errorf("got %+v", after)
		}
		f.Number(1)
		stop()
	})
}

func TestProducersShedForWantOfMemoryKeepTheirOrder(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		// Full queues hold up more publishes than the node has memory to keep waiting.
		f := clustertest.OneNode(t, sluicetest.MemoryLimit(16<<20),
			sluicetest.Policy(`{queues: {">": {store_limit: 512KiB}}}`))
		shed := make(chan struct{}, 1)
		f = f.Via(0, client.OnBlocked(func(_ string, cause *client.Error) {
			if errors.Is(cause, client.ErrOverloaded) {
				testkit.Offer(shed, struct{}{})
			}
		}))
		// Even one blocked message for each passes the 4.8 MiB that blocked producers may hold.
		const producers, each = 40, 6
		var publishing sync.WaitGroup
		defer publishing.Wait()
		for p := range producers {
			publishing.Go(func() {
				for i := range each {
					body := make([]byte, 1+i%3*(150<<10))
					body[0] = byte(i)
					if _, err := f.Client.PublishAsync(f.Ctx, fmt.Sprint(f.Queue, ".", p), body); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		testkit.Receive(f, shed)
		for p := range producers {
			for i, m := range f.On(fmt.Sprint(f.Queue, ".", p)).Take(each) {
				if int(m.Body[0]) != i {
					t.Errorf("producer %d: got message %d where %d belongs", p, m.Body[0], i)
				}
			}
		}
		f.Must(f.Client.Flush(f.Ctx))
	})
}

func TestManyBlockedProducersDoNotCostTheConnection(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		testkit.Long(t, "the 72,000 publishes that it takes to pass a connection's bound")
		f := clustertest.OneNode(t,
			sluicetest.Policy(`{queues: {">": {store_limit: 1KiB}}, quotas: {witness: {algorithm: concurrency, limit: 1}}}`))
		permit, err := f.Client.Hold(f.Ctx, "witness", 1)
		f.Must(err)
		const producers, each = 18, 4000 // each fits its window, but together they pass MaxRequests
		flooding, enough := context.WithCancel(f.Ctx)
		var publishing sync.WaitGroup
		for p := range producers {
			publishing.Go(func() {
				for range each {
					if _, err := f.Client.PublishAsync(flooding, fmt.Sprint(f.Queue, ".", p), nil); err != nil {
						if !errors.Is(err, context.Canceled) {
							t.Error(err)
						}
						return
					}
				}
			})
		}
		time.Sleep(300 * time.Millisecond) // which passes once all have sent what they can
		_, err = f.Client.Publish(f.Ctx, f.Queue, nil)
		enough()
		publishing.Wait()
		f.Cluster.Apply("{}")
		f.Must(errors.Join(err, f.Client.Flush(f.Ctx)))
		select {
		case <-permit.Lost():
			t.Error("the connection ended")
		default:
		}
	})
}

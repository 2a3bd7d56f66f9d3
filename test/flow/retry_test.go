package flow

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/transport/wire"
)

var errDown = errors.New("the merchant is down")

func fail(context.Context, *client.Message) error { return errDown }

// history is what a message says of its past.
func history(m *client.Message) string {
	return fmt.Sprintf("attempt %d from %q after %d: %s", m.Attempt, m.Origin, m.Failures, m.Reason)
}

func TestBackoffDoublesAndEndsInTheDeadLetterQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`backoff: 50ms, max_attempts: 4`)
		id := f.Publish("job", client.Key("key"), client.Header("name", "value"))
		inbox := f.Inbox(client.ManualAck())
		var earliest time.Time
		for attempt := 1; attempt <= 4; attempt++ {
			m := testkit.Receive(f, inbox)
			if m.ID != id || m.Attempt != attempt || time.Now().Before(earliest) {
				t.Fatalf("got %+v with %s to go; want attempt %d of message %d", m, time.Until(earliest), attempt, id)
			}
			earliest = time.Now().Add(45 * time.Millisecond << (attempt - 1))
			m.Nack(errDown)
		}
		dead := f.At(".dead").Take(1)[0]
		testkit.Equal(f, "the history", history(dead), `attempt 1 from "`+f.Queue+`" after 4: the merchant is down`)
		testkit.Equal(f, "the message", fmt.Sprint(dead.ID, dead.Key, dead.Headers), fmt.Sprint(id, "key", map[string]string{"name": "value"}))
		f.AwaitHolding(holding{})
	})
}

func TestRetriesAreSpreadByJitterAndStayWithinMaxBackoff(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`backoff: 1h, max_backoff: 1h`)
		f.Number(20)
		f.Consume(fail)
		f.AwaitHolding(holding{Delayed: 20})
		minutes := map[int]bool{}
		for _, m := range clustertest.Get[[]struct{ Due time.Time }](f, "/v1/queues/"+f.Queue+"/messages?limit=20") {
			wait := time.Until(m.Due)
			if wait < 45*time.Minute || wait > time.Hour {
				t.Errorf("a retry waits %s", wait)
			}
			minutes[int(wait.Minutes())] = true
		}
		if len(minutes) < 5 {
			t.Errorf("the retries fall in only %d different minutes", len(minutes))
		}
	})
}

func TestWaitingRetriesHoldNoPrefetchSlot(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`backoff: 1h, prefetch: 10`)
		f.Number(10)
		inbox := f.Inbox(client.ManualAck())
		for range 10 {
			testkit.Receive(f, inbox).Nack(errDown)
		}
		f.AwaitHolding(holding{Delayed: 10})
		f.Publish("fresh")
		testkit.Equal(f, "the next message", bodies(testkit.Receive(f, inbox)), "fresh")
	})
}

func TestARetryQueueTakesFailuresAndRedriveReturnsThemToTheirOrigin(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`backoff: 1ms, max_attempts: 3, retry_queue: QUEUE.retry, dead_letter: QUEUE.lost`)
		id := f.Publish("job")
		first, retries := f.Inbox(client.ManualAck()), f.At(".retry").Inbox(client.ManualAck())
		testkit.Receive(f, first).Nack(errDown)

		m := testkit.Receive(f, retries)
		testkit.Equal(f, "the history", history(m), `attempt 2 from "`+f.Queue+`" after 1: the merchant is down`)
		m.Nack(errDown)
		testkit.Receive(f, retries).Nack(errors.New("still down"))
		f.At(".lost").AwaitHolding(holding{Ready: 1})
		testkit.Equal(f, "deliveries from the first queue", f.Info().Delivered, 1)

		f.At(".lost").Manage("POST", "/redrive")
		m = testkit.Receive(f, first)
		testkit.Equal(f, "the id", m.ID, id)
		testkit.Equal(f, "the history", history(m), `attempt 1 from "" after 0: `)
		f.At(".lost").AwaitHolding(holding{})
	})
}

func TestADeadLetterThatFailsStaysInItsQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.At(".dead").Configure(`backoff: 1ms, max_attempts: 1`)
		f.Publish("job")
		testkit.Receive(f, f.Inbox(client.ManualAck())).Nack(client.Hopeless(errDown))
		dead := f.At(".dead").Inbox(client.ManualAck())
		for range 3 {
			testkit.Receive(f, dead).Nack(errDown)
		}
		testkit.Equal(f, "the origin", testkit.Receive(f, dead).Origin, f.Queue)
	})
}

func TestANonPersistentMessageIsDroppedInsteadOfDeadLettered(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`max_attempts: 1`)
		f.Publish("job", client.NonPersistent())
		f.Consume(fail)
		testkit.AwaitEqual(f, "dropped", 1, func() int64 { return f.Info().Dropped })
		f.AwaitHolding(holding{})
		f.At(".dead").AwaitHolding(holding{})
	})
}

func TestOnlyTheMessageThatKillsItsWorkerIsDeadLettered(t *testing.T) {
	t.Parallel()
	for _, place := range []int{0, 50} {
		t.Run(fmt.Sprint("at place ", place), func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := clustertest.ThreeNodes(t)
				f.Configure(`max_attempts: 3, backoff: 1ms`)
				f.Number(100)
				poison := fmt.Sprint(place)
				// A worker prefetches all that it can and dies on the poison; the first two, with acks unsent.
				for deaths := 0; f.Info().Dead == 0; deaths++ {
					if deaths > 10 {
						t.Fatal("the poison is still killing workers")
					}
					p := dialPeer(f, f.Cluster.Addrs()[deaths%3])
					p.subscribe(wire.Consume{From: f.Queue, Prefetch: 100, Paced: true, Idle: 100})
					for d := p.delivery(); string(d.Body) != poison; d = p.delivery() {
						if deaths > 1 {
							p.ack(d.Tag)
						}
					}
					p.hangUp()
					testkit.AwaitEqual(f, "consumers", 0, func() int { return f.Info().Consumers })
				}
				f.Consume(clustertest.Ack)
				f.AwaitHolding(holding{})
				q := f.Info()
				testkit.Equal(f, "acked, failed and dead", [3]int64{q.Acked, q.Failed, q.Dead}, [3]int64{99, 3, 1})
				testkit.Equal(f, "the dead letter", bodies(f.At(".dead").Take(1)...), poison)
			})
		})
	}
}

func TestALateAckIsRefusedAndTheRetryStands(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`ack_timeout: 100ms, backoff: 1h`)
		f.Publish("job")
		late := testkit.Receive(f, f.Inbox(client.ManualAck()))
		f.AwaitHolding(holding{Delayed: 1})
		_, err := late.Ack().Wait(f.Ctx)
		f.Refused(err, "lease_expired", "")
		f.AwaitHolding(holding{Delayed: 1})
	})
}

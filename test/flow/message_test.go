package flow

import (
	"strconv"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestDelayedMessagesArriveInTheOrderTheyFallDueAndNeverEarly(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Publish("in an hour", client.Delay(time.Hour))
		start := time.Now()
		tx := f.Client.Begin() // so that both delays count from the same moment
		tx.Publish(f.Queue, []byte("400ms"), client.Delay(400*time.Millisecond))
		tx.Publish(f.Queue, []byte("200ms"), client.Delay(200*time.Millisecond))
		f.Must(tx.Commit(f.Ctx))
		inbox := f.Inbox()
		for _, delay := range []time.Duration{200 * time.Millisecond, 400 * time.Millisecond} {
			testkit.Equal(f, "the next message", bodies(testkit.Receive(f, inbox)), delay.String())
			if waited := time.Since(start); waited < delay || waited > delay+tick {
				t.Errorf("a delay of %s ended after %s", delay, waited)
			}
		}
		f.AwaitHolding(holding{Delayed: 1})
	})
}

func TestAnExpiredMessageIsDeadLetteredWithNoConsumerAndNeverDelivered(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		const brief = 50 * time.Millisecond
		f.Publish("first", client.TTL(brief))
		f.Publish("lasting", client.TTL(time.Hour))
		f.Publish("behind", client.TTL(brief))
		f.Publish("delayed", client.TTL(brief), client.Delay(2*brief))
		dead := f.At(".dead").Inbox()
		m := testkit.Receive(f, dead)
		testkit.Equal(f, "the dead letter", bodies(m)+" "+m.Reason, "first expired")
		testkit.AwaitEqual(f, "delayed", 0, func() int64 { return f.Info().Delayed })

		f.Publish("last")
		testkit.Equal(f, "delivered", bodies(f.Take(2)...), "lasting last")
		testkit.Equal(f, "dead", bodies(testkit.Receive(f, dead), testkit.Receive(f, dead)), "behind delayed")
	})
}

func TestHigherPrioritiesGoFirstAndEachKeepsItsOrder(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Publish("4a")
		for _, body := range []string{"0a", "9a", "4b", "5a", "9b", "0b"} {
			f.Publish(body, client.Priority(int(body[0]-'0')))
		}
		f.Refused(try(f, kib, client.Priority(10)), "bad_request", "")
		testkit.Equal(f, "the order", bodies(f.Take(7)...), "9a 9b 5a 4a 4b 0a 0b")
	})
}

func TestADedupIDHoldsAcrossNodesAndAcksButNotAcrossQueues(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		f.Configure(`store_limit: 1KiB`)
		id := f.Confirmed(f.Via(0).Begin(charged(kib), client.DedupID("payment")))
		testkit.Equal(f, "the id of a repeat at a full queue", f.Via(1).Publish("again", client.DedupID("payment")), id)
		f.Take(1)
		testkit.Equal(f, "the id of a repeat after the ack", f.Via(2).Publish("again", client.DedupID("payment")), id)
		f.AwaitHolding(holding{})

		f.At(".other").Publish("new", client.DedupID("payment"))
		f.At(".other").AwaitHolding(holding{Ready: 1})
	})
}

func TestARefusedPublishDoesNotUseUpItsDedupID(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`store_limit: 1KiB, when_full: fail`)
		fill(f, 1, kib)
		f.Refused(try(f, kib, client.DedupID("payment")), "queue_full", f.Queue)
		f.Purge()
		f.Must(try(f, kib, client.DedupID("payment")))
		f.AwaitHolding(holding{Ready: 1})
	})
}

func TestAPurgeOfManyKeysFreesTheirRoom(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`store_limit: 2MiB`)
		for range 2 {
			f.PublishEach(10_000, func(i int) *client.Confirm { return f.Begin(charged(128), client.Key(strconv.Itoa(i))) })
			f.Purge()
		}
		f.Publish("only")
		testkit.Equal(f, "what is left", bodies(f.Take(1)...), "only")
		testkit.Equal(f, "bytes held", f.Info().Bytes, 0)
	})
}

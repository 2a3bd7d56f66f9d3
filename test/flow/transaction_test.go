package flow

import (
	"context"
	"strconv"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

// commit publishes n messages of the given charge as one transaction.
func commit(f fixture, n, size int) error {
	tx := f.Client.Begin()
	for range n {
		tx.Publish(f.Queue, charged(size))
	}
	return tx.Commit(f.Ctx)
}

func TestATransactionHasTheStatedSizeLimits(t *testing.T) {
	testkit.Long(t, "the largest transactions")
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Refused(commit(f, 10_001, overhead), "too_large", "")
		f.Refused(commit(f, 17, mib), "too_large", "")
		f.AwaitHolding(holding{})
		f.Must(commit(f, 10_000, overhead))
		f.Must(commit(f, 15, mib))
	})
}

func TestATransactionWaitsWholeForRoomInEachQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		narrow, wide := f.At(".narrow"), f.At(".wide")
		narrow.Configure(`store_limit: 1KiB`)
		fill(narrow, 1, kib)
		f.Publish("input")

		tx := f.Client.Begin()
		tx.Ack(testkit.Receive(f, f.Inbox(client.ManualAck())))
		tx.Publish(wide.Queue, nil)
		tx.Publish(narrow.Queue, nil)
		committed := make(chan error, 1)
		go func() { committed <- tx.Commit(f.Ctx) }()
		f.BlockedBy("queue_full", narrow.Queue)
		f.AwaitHolding(holding{Unacked: 1})
		wide.AwaitHolding(holding{})

		narrow.Purge()
		f.Must(testkit.Receive(f, committed))
		f.AwaitHolding(holding{})
		wide.AwaitHolding(holding{Ready: 1})
		narrow.AwaitHolding(holding{Ready: 1})
	})
}

func TestATransactionThatFreesWhatItTakesPassesAFullStore(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.Policy(`usage: {store: 4KiB}`))
		fill(f, 4, kib)
		waiting := f.Begin(charged(kib))
		f.BlockedBy("store_full", "store")
		f.Consume(forward(f, f.Queue+".out"))
		f.At(".out").AwaitHolding(holding{Ready: 4})
		f.At(".out").Drain(5)
		f.Confirmed(waiting)
	})
}

func TestABlockedTransactionEndsWhenItsLeaseDoes(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`ack_timeout: 200ms, backoff: 1h`)
		out := f.At(".out")
		out.Configure(`store_limit: 1KiB`)
		fill(out, 1, kib)
		f.Publish("input")
		tx := f.Client.Begin()
		tx.Ack(testkit.Receive(f, f.Inbox(client.ManualAck())))
		tx.Publish(out.Queue, nil)
		f.Refused(tx.Commit(f.Ctx), "lease_expired", "")
		f.AwaitHolding(holding{Delayed: 1})
	})
}

// forward is a handler that moves each message to the given queues in one transaction.
func forward(f fixture, queues ...string) client.Handler {
	return func(ctx context.Context, m *client.Message) error {
		tx := f.Client.Begin()
		tx.Ack(m)
		for _, queue := range queues {
			tx.Publish(queue, m.Body)
		}
		return tx.Commit(ctx)
	}
}

func TestAPipelineOfTransactionsMovesEachMessageOnceThroughFailovers(t *testing.T) {
	// On the real clock, so that nodes die with commits under way. It runs alone, or each of its
	// long chain of commits would wait its turn behind the other tests.
	f := clustertest.New(t, sluicetest.New(t))
	f.Configure(`backoff: 1ms, max_attempts: 0`)
	messages := clustertest.Size(300, 3000, 100_000)
	f.Number(messages)
	outputs := []fixture{f.At(".a"), f.At(".b")}
	f.Consume(forward(f, outputs[0].Queue, outputs[1].Queue), client.Concurrency(4))
	for _, node := range []func() *sluicetest.Node{f.Cluster.Leader, func() *sluicetest.Node { return f.Cluster.Nodes()[1] }} {
		before := f.Info().Acked
		testkit.AwaitEqual(f, "making progress", true, func() bool { return f.Info().Acked >= min(before+50, int64(messages)) })
		node().Restart()
	}
	f.AwaitHolding(holding{})
	for _, out := range outputs {
		out.AwaitHolding(holding{Ready: int64(messages)})
		seen := map[string]bool{}
		for _, m := range out.Take(messages) {
			seen[string(m.Body)] = true
		}
		for i := range messages {
			testkit.Equal(f, "having message "+strconv.Itoa(i), seen[strconv.Itoa(i)], true)
		}
	}
}

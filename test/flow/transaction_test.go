package flow

import (
	"context"
	"strconv"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/sluicetest"
)

// commit publishes n messages of the given charge as one transaction.
func (f fixture) commit(n, size int) error {
	tx := f.client.Begin()
	for range n {
		tx.Publish(f.queue, charged(size))
	}
	return tx.Commit(f.ctx)
}

func TestATransactionHasTheStatedSizeLimits(t *testing.T) {
	f := onOwn(t, sluicetest.Nodes(1))
	f.refused(f.commit(10_001, overhead), "too_large", "")
	f.refused(f.commit(17, mib), "too_large", "")
	f.untilHolding(holding{})
	f.ok(f.commit(10_000, overhead))
	f.ok(f.commit(15, mib))
}

func TestATransactionWaitsWholeForRoomInEachQueue(t *testing.T) {
	f := onShared(t, "")
	narrow, wide := f.at(".narrow"), f.at(".wide")
	narrow.configure(`store_limit: 1KiB`)
	narrow.fill(1, kib)
	f.publish("input")

	tx := f.client.Begin()
	tx.Ack(receive(f, f.inbox(client.ManualAck())))
	tx.Publish(wide.queue, nil)
	tx.Publish(narrow.queue, nil)
	committed := make(chan error, 1)
	go func() { committed <- tx.Commit(f.ctx) }()
	f.blockedBy("queue_full", narrow.queue)
	f.untilHolding(holding{unacked: 1})
	wide.untilHolding(holding{})

	narrow.purge()
	f.ok(receive(f, committed))
	f.untilHolding(holding{})
	wide.untilHolding(holding{ready: 1})
	narrow.untilHolding(holding{ready: 1})
}

func TestATransactionThatFreesWhatItTakesPassesAFullStore(t *testing.T) {
	f := onOwn(t, sluicetest.Nodes(1), sluicetest.Policy(`usage: {store: 4KiB}`))
	f.fill(4, kib)
	waiting := f.begin(charged(kib))
	f.blockedBy("store_full", "store")
	f.consume(f.forward(f.queue + ".out"))
	f.at(".out").untilHolding(holding{ready: 4})
	f.at(".out").drain(5)
	f.confirmed(waiting)
}

func TestABlockedTransactionEndsWhenItsLeaseDoes(t *testing.T) {
	f := onShared(t, `ack_timeout: 200ms, backoff: 1h`)
	out := f.at(".out")
	out.configure(`store_limit: 1KiB`)
	out.fill(1, kib)
	f.publish("input")
	tx := f.client.Begin()
	tx.Ack(receive(f, f.inbox(client.ManualAck())))
	tx.Publish(out.queue, nil)
	f.refused(tx.Commit(f.ctx), "lease_expired", "")
	f.untilHolding(holding{delayed: 1})
}

// forward is a handler that moves each message to the given queues in one transaction.
func (f fixture) forward(queues ...string) client.Handler {
	return func(ctx context.Context, m *client.Message) error {
		tx := f.client.Begin()
		tx.Ack(m)
		for _, queue := range queues {
			tx.Publish(queue, m.Body)
		}
		return tx.Commit(ctx)
	}
}

func TestAPipelineOfTransactionsMovesEachMessageOnceThroughFailovers(t *testing.T) {
	f := alone(t, `backoff: 1ms, max_attempts: 0`)
	messages := scale(3000, 100_000)
	f.number(messages)
	outputs := []fixture{f.at(".a"), f.at(".b")}
	f.consume(f.forward(outputs[0].queue, outputs[1].queue), client.Concurrency(4))
	for _, node := range []func() *sluicetest.Node{f.cluster.Leader, func() *sluicetest.Node { return f.cluster.Nodes()[1] }} {
		before := f.info().Acked
		until(f, "making progress", true, func() bool { return f.info().Acked >= min(before+50, int64(messages)) })
		node().Restart()
	}
	f.untilHolding(holding{})
	for _, out := range outputs {
		out.untilHolding(holding{ready: int64(messages)})
		seen := map[string]bool{}
		for _, m := range out.take(messages) {
			seen[string(m.Body)] = true
		}
		for i := range messages {
			equal(f, "having message "+strconv.Itoa(i), seen[strconv.Itoa(i)], true)
		}
	}
}

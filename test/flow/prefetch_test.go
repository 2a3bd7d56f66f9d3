package flow

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/transport/wire"
)

func TestPrefetchComesFromTheConsumerThenThePolicyThenTheKind(t *testing.T) {
	f := onShared(t, "")
	set := f.at(".set")
	set.configure(`prefetch: 7`)
	for _, c := range []struct {
		request wire.Consume
		want    int
	}{
		{wire.Consume{From: f.queue, Prefetch: wire.Unset}, 1000},
		{wire.Consume{From: f.queue, Prefetch: wire.Unset, Topic: true, Durable: "d"}, 100},
		{wire.Consume{From: f.queue, Prefetch: wire.Unset, Topic: true}, 32767},
		{wire.Consume{From: set.queue, Prefetch: wire.Unset}, 7},
		{wire.Consume{From: set.queue, Prefetch: wire.Unset, Topic: true}, 7},
		{wire.Consume{From: set.queue, Prefetch: 50}, 50},
		{wire.Consume{From: set.queue, Prefetch: 0}, 0},
		{wire.Consume{From: set.queue, Prefetch: 1 << 20}, 32767},
	} {
		if got := f.peer(f.cluster.Addrs()[0]).subscribe(c.request); got != c.want {
			t.Errorf("%+v has a prefetch of %d; want %d", c.request, got, c.want)
		}
	}
}

func TestTheURLsPrefetchGoesBeforeThePolicys(t *testing.T) {
	t.Parallel()
	// A subscriber is sent all that a small prefetch allows, which gives the number away.
	for query, prefetch := range map[string]int64{"queue_prefetch=1": 7, "prefetch=5": 5, "prefetch=5&topic_prefetch=3": 3} {
		t.Run(query, func(t *testing.T) {
			f := onShared(t, `prefetch: 7`).dial("sluice://" + shared.Addr() + "?" + query)
			f.consume(f.stall, client.Topic())
			f.number(20, client.Topic())
			until(f, "sent", 1+prefetch, func() int64 { return f.subscribers()[0].Unacked })
		})
	}
}

func TestAPullingConsumerIsSentOnlyWhatItCanStart(t *testing.T) {
	f := onShared(t, `prefetch: 0`)
	const workers, quick = 3, 100
	f.number(2 * quick)
	var started atomic.Int64
	f.consume(func(ctx context.Context, m *client.Message) error {
		if started.Add(1) > quick {
			return f.stall(ctx, m)
		}
		return nil
	}, client.Concurrency(workers))
	f.untilHolding(holding{ready: quick - workers, unacked: workers})
	equal(f, "delivered", f.info().Delivered, quick+workers)
}

// hoarder connects a paced consumer that asks for ten jobs, then starts only the first.
func (f fixture) hoarder() (p *peer, tags []uint64) {
	f.number(10)
	p = f.peer(f.cluster.Addrs()[1])
	p.subscribe(wire.Consume{From: f.queue, Prefetch: 10, Paced: true, Idle: 10})
	for range 10 {
		tags = append(tags, p.delivery().Tag)
	}
	p.send(&wire.Settle{Consumer: 1, Taken: tags[0], Idle: 0})
	return p, tags
}

func TestUnstartedJobsMoveToAWorkerThatJoins(t *testing.T) {
	f := onShared(t, "")
	first, tags := f.hoarder()
	second := f.inbox()
	first.expect(new(wire.Recall))
	f.untilHolding(holding{unacked: 10}) // nothing moves until it is released

	first.send(&wire.Settle{Consumer: 1, Verdict: wire.Released, Tags: tags[1:], Taken: tags[0], Idle: 0})
	for i := 1; i < 10; i++ {
		m := receive(f, second)
		if string(m.Body) != strconv.Itoa(i) || m.Attempt != 1 || m.Redelivered {
			t.Fatalf("got %+v; want job %d as if new", m, i)
		}
	}
	first.ack(tags[0])
	f.untilHolding(holding{})
}

func TestNoAckTimerRunsInABuffer(t *testing.T) {
	f := onShared(t, `ack_timeout: 100ms, max_attempts: 1`)
	f.hoarder()
	dead := receive(f, f.at(".dead").inbox())
	equal(f, "the dead letter", bodies(dead)+": "+dead.Reason, "0: not settled within the ack_timeout of 100ms")
	time.Sleep(300 * time.Millisecond)
	f.untilHolding(holding{unacked: 9})
}

func TestAConsumerThatAcksInBatchesGetsItsBatch(t *testing.T) {
	t.Parallel()
	const batch, batches = 500, 3
	t.Run("plain", func(t *testing.T) {
		f := onShared(t, "")
		f.number(batch * batches)
		p := f.peer(f.cluster.Addrs()[1])
		p.consume(1000)
		for i := 1; i <= batch*batches; i++ {
			if d := p.delivery(); i%batch == 0 {
				p.send(&wire.Settle{Consumer: 1, UpTo: d.Tag, Idle: wire.Unset})
			}
		}
		f.untilHolding(holding{})
	})
	t.Run("paced", func(t *testing.T) {
		f := onShared(t, "")
		f.number(batch * batches)
		inbox := f.inbox(client.ManualAck(), client.Prefetch(1000))
		for i := 1; i <= batch*batches; i++ {
			if m := receive(f, inbox); i%batch == 0 {
				f.confirmed(m.AckThrough())
			}
		}
		f.untilHolding(holding{})
	})
}

func TestAHundredConsumersAllGetWork(t *testing.T) {
	f := onShared(t, "")
	const consumers = 100
	f.number(15_000)
	// Each is quick at first, which earns it a buffer, and then stops for good.
	var stalled atomic.Int64
	for range consumers {
		var handled int
		f.consume(func(ctx context.Context, m *client.Message) error {
			if handled++; handled <= 20 {
				return nil
			}
			stalled.Add(1)
			return f.stall(ctx, m)
		})
	}
	until(f, "consumers that got their share", consumers, stalled.Load)
}

func TestAConsumerThatVanishesDuringAnElectionLeavesNoLease(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"a follower", "the leader"} {
		t.Run("on "+where, func(t *testing.T) {
			f := onOwn(t)
			f.number(40)
			leader := f.cluster.Leader()
			node := leader
			if where == "a follower" {
				node = f.cluster.Followers()[0]
			}
			p := f.peer(node.Addr())
			p.subscribe(wire.Consume{From: f.queue, Paced: true, Idle: 40})
			f.untilHolding(holding{unacked: 40})
			leader.Kill()
			p.conn.Close()

			f.untilHolding(holding{ready: 40})
			equal(f, "consumers", f.info().Consumers, 0)
			messages := f.take(40)
			f.expectEachKeyInOrder(messages)
			for _, m := range messages {
				equal(f, "the attempt", m.Attempt, 1)
			}
		})
	}
}

const reservedPrefetch, reservedAcks = 100, 1000

// reserver connects a consumer that is quick until it has a reserve, and then reports no more.
// It returns the last tag that it took, and those that it was sent after that.
func (f fixture) reserver() (p *peer, taken uint64, sent []uint64) {
	f.number(2 * reservedAcks)
	p = f.peer(f.cluster.Addrs()[1])
	p.subscribe(wire.Consume{From: f.queue, Prefetch: reservedPrefetch, Paced: true, Idle: 1})
	for range reservedAcks {
		taken = p.delivery().Tag
		p.send(&wire.Settle{Consumer: 1, Tags: []uint64{taken}, Taken: taken, Idle: 1})
	}
	until(f, "a reserve", true, func() bool { q := f.info(); return q.Acked == reservedAcks && q.Unacked > reservedPrefetch })
	for range reservedPrefetch {
		sent = append(sent, p.delivery().Tag)
	}
	return p, taken, sent
}

func TestAFastConsumersReserveIsNotSentAndGoesBackWhenItStalls(t *testing.T) {
	f := onShared(t, "")
	first, taken, sent := f.reserver()
	second, arrived := f.inbox(), map[string]bool{}
	collect := func(n int) {
		for range n {
			m := receive(f, second)
			equal(f, "seen before", arrived[string(m.Body)] || m.Redelivered, false)
			arrived[string(m.Body)] = true
		}
	}
	collect(reservedAcks - len(sent)) // all but what was sent moves without the first consumer
	first.expect(new(wire.Recall))
	first.send(&wire.Settle{Consumer: 1, Verdict: wire.Released, Tags: sent, Taken: taken, Idle: 0})
	collect(len(sent))
}

func TestExplainDoesNotCountAReserveAsBuffered(t *testing.T) {
	f := onShared(t, "").via(1)
	_, _, sent := f.reserver()
	consumers := get[explain.Report](f, "/v1/queues/"+f.queue+"/explain").Consumers
	equal(f, "consumers", len(consumers), 1)
	equal(f, "buffered", consumers[0].Buffered, len(sent))
}

func TestAPausedQueueSendsNoReserve(t *testing.T) {
	f := onShared(t, "").via(1)
	p, _, sent := f.reserver()
	f.manage(http.MethodPost, "/pause")
	p.send(&wire.Settle{Consumer: 1, Tags: sent, Taken: sent[len(sent)-1], Idle: 1})
	f.untilHolding(holding{ready: int64(reservedAcks - len(sent))})
}

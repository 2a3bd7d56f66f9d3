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
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/transport/wire"
)

func TestPrefetchComesFromTheConsumerThenThePolicyThenTheKind(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		set := f.At(".set")
		set.Configure(`prefetch: 7`)
		for _, c := range []struct {
			request wire.Consume
			want    int
		}{
			{wire.Consume{From: f.Queue, Prefetch: wire.Unset}, 1000},
			{wire.Consume{From: f.Queue, Prefetch: wire.Unset, Topic: true, Durable: "d"}, 100},
			{wire.Consume{From: f.Queue, Prefetch: wire.Unset, Topic: true}, 32767},
			{wire.Consume{From: set.Queue, Prefetch: wire.Unset}, 7},
			{wire.Consume{From: set.Queue, Prefetch: wire.Unset, Topic: true}, 7},
			{wire.Consume{From: set.Queue, Prefetch: 50}, 50},
			{wire.Consume{From: set.Queue, Prefetch: 0}, 0},
			{wire.Consume{From: set.Queue, Prefetch: 1 << 20}, 32767},
		} {
			if got := dialPeer(f, f.Cluster.Addrs()[0]).subscribe(c.request); got != c.want {
				t.Errorf("%+v has a prefetch of %d; want %d", c.request, got, c.want)
			}
		}
	})
}

func TestTheURLsPrefetchGoesBeforeThePolicys(t *testing.T) {
	t.Parallel()
	// A subscriber is sent all that a small prefetch allows, which gives the number away.
	for query, prefetch := range map[string]int64{"queue_prefetch=1": 7, "prefetch=5": 5, "prefetch=5&topic_prefetch=3": 3} {
		t.Run(query, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := clustertest.OneNode(t)
				f.Configure(`prefetch: 7`)
				f = f.Dial("sluice://" + f.Cluster.Addr() + "?" + query)
				f.Consume(f.Stall, client.Topic())
				f.Number(20, client.Topic())
				testkit.AwaitEqual(f, "sent", 1+prefetch, func() int64 { return subscribers(f)[0].Unacked })
			})
		})
	}
}

func TestAPullingConsumerIsSentOnlyWhatItCanStart(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`prefetch: 0`)
		const workers, quick = 3, 100
		f.Number(2 * quick)
		var started atomic.Int64
		f.Consume(func(ctx context.Context, m *client.Message) error {
			if started.Add(1) > quick {
				return f.Stall(ctx, m)
			}
			return nil
		}, client.Concurrency(workers))
		f.AwaitHolding(holding{Ready: quick - workers, Unacked: workers})
		testkit.Equal(f, "delivered", f.Info().Delivered, quick+workers)
	})
}

// hoarder connects a paced consumer that asks for ten jobs, then starts only the first.
func hoarder(f fixture) (p *peer, tags []uint64) {
	f.Number(10)
	p = dialPeer(f, f.Cluster.Addrs()[1])
	p.subscribe(wire.Consume{From: f.Queue, Prefetch: 10, Paced: true, Idle: 10})
	for range 10 {
		tags = append(tags, p.delivery().Tag)
	}
	p.send(&wire.Settle{Consumer: 1, Taken: tags[0], Idle: 0})
	return p, tags
}

func TestUnstartedJobsMoveToAWorkerThatJoins(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		first, tags := hoarder(f)
		second := f.Inbox()
		first.expect(new(wire.Recall))
		f.AwaitHolding(holding{Unacked: 10}) // nothing moves until it is released

		first.send(&wire.Settle{Consumer: 1, Verdict: wire.Released, Tags: tags[1:], Taken: tags[0], Idle: 0})
		for i := 1; i < 10; i++ {
			m := testkit.Receive(f, second)
			if string(m.Body) != strconv.Itoa(i) || m.Attempt != 1 || m.Redelivered {
				t.Fatalf("got %+v; want job %d as if new", m, i)
			}
		}
		first.ack(tags[0])
		f.AwaitHolding(holding{})
	})
}

func TestNoAckTimerRunsInABuffer(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		f.Configure(`ack_timeout: 100ms, max_attempts: 1`)
		hoarder(f)
		dead := testkit.Receive(f, f.At(".dead").Inbox())
		testkit.Equal(f, "the dead letter", bodies(dead)+": "+dead.Reason, "0: not settled within the ack_timeout of 100ms")
		time.Sleep(300 * time.Millisecond)
		f.AwaitHolding(holding{Unacked: 9})
	})
}

func TestAConsumerThatAcksInBatchesGetsItsBatch(t *testing.T) {
	t.Parallel()
	const batch, batches = 500, 3
	t.Run("plain", func(t *testing.T) {
		testkit.FakeTime(t, func(t *testing.T) {
			f := clustertest.ThreeNodes(t)
			f.Number(batch * batches)
			p := dialPeer(f, f.Cluster.Addrs()[1])
			p.consume(1000)
			for i := 1; i <= batch*batches; i++ {
				if d := p.delivery(); i%batch == 0 {
					p.send(&wire.Settle{Consumer: 1, UpTo: d.Tag, Idle: wire.Unset})
				}
			}
			f.AwaitHolding(holding{})
		})
	})
	t.Run("paced", func(t *testing.T) {
		testkit.FakeTime(t, func(t *testing.T) {
			f := clustertest.OneNode(t)
			f.Number(batch * batches)
			inbox := f.Inbox(client.ManualAck(), client.Prefetch(1000))
			for i := 1; i <= batch*batches; i++ {
				if m := testkit.Receive(f, inbox); i%batch == 0 {
					f.Confirmed(m.AckThrough())
				}
			}
			f.AwaitHolding(holding{})
		})
	})
}

func TestAHundredConsumersAllGetWork(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		const consumers = 100
		f.Number(15_000)
		// Each is quick at first, which earns it a buffer, and then stops for good.
		var stalled atomic.Int64
		for range consumers {
			var handled int
			f.Consume(func(ctx context.Context, m *client.Message) error {
				if handled++; handled <= 20 {
					return nil
				}
				stalled.Add(1)
				return f.Stall(ctx, m)
			})
		}
		testkit.AwaitEqual(f, "consumers that got their share", consumers, stalled.Load)
	})
}

func TestAConsumerThatVanishesDuringAnElectionLeavesNoLease(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"a follower", "the leader"} {
		t.Run("on "+where, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := clustertest.ThreeNodes(t)
				f.Number(40)
				leader := f.Cluster.Leader()
				node := leader
				if where == "a follower" {
					node = f.Cluster.Followers()[0]
				}
				p := dialPeer(f, node.Addr())
				p.subscribe(wire.Consume{From: f.Queue, Paced: true, Idle: 40})
				f.AwaitHolding(holding{Unacked: 40})
				leader.Kill()
				p.conn.Close()

				f.AwaitHolding(holding{Ready: 40})
				testkit.Equal(f, "consumers", f.Info().Consumers, 0)
				messages := f.Take(40)
				expectEachKeyInOrder(f, messages)
				for _, m := range messages {
					testkit.Equal(f, "the attempt", m.Attempt, 1)
				}
			})
		})
	}
}

const reservedPrefetch, reservedAcks = 100, 1000

// reserver connects a consumer that is quick until it has a reserve, and then reports no more.
// It returns the last tag that it took, and those that it was sent after that.
func reserver(f fixture) (p *peer, taken uint64, sent []uint64) {
	f.Number(2 * reservedAcks)
	p = dialPeer(f, f.Cluster.Addrs()[1])
	p.subscribe(wire.Consume{From: f.Queue, Prefetch: reservedPrefetch, Paced: true, Idle: 1})
	for range reservedAcks {
		taken = p.delivery().Tag
		p.send(&wire.Settle{Consumer: 1, Tags: []uint64{taken}, Taken: taken, Idle: 1})
	}
	testkit.AwaitEqual(f, "a reserve", true, func() bool { q := f.Info(); return q.Acked == reservedAcks && q.Unacked > reservedPrefetch })
	for range reservedPrefetch {
		sent = append(sent, p.delivery().Tag)
	}
	return p, taken, sent
}

func TestAFastConsumersReserveIsNotSentAndGoesBackWhenItStalls(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		first, taken, sent := reserver(f)
		second, arrived := f.Inbox(), map[string]bool{}
		collect := func(n int) {
			for range n {
				m := testkit.Receive(f, second)
				testkit.Equal(f, "seen before", arrived[string(m.Body)] || m.Redelivered, false)
				arrived[string(m.Body)] = true
			}
		}
		collect(reservedAcks - len(sent)) // all but what was sent moves without the first consumer
		first.expect(new(wire.Recall))
		first.send(&wire.Settle{Consumer: 1, Verdict: wire.Released, Tags: sent, Taken: taken, Idle: 0})
		collect(len(sent))
	})
}

func TestExplainDoesNotCountAReserveAsBuffered(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t).Via(1)
		_, _, sent := reserver(f)
		consumers := clustertest.Get[explain.Report](f, "/v1/queues/"+f.Queue+"/explain").Consumers
		testkit.Equal(f, "consumers", len(consumers), 1)
		testkit.Equal(f, "buffered", consumers[0].Buffered, len(sent))
	})
}

func TestAPausedQueueSendsNoReserve(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t).Via(1)
		p, _, sent := reserver(f)
		f.Manage(http.MethodPost, "/pause")
		p.send(&wire.Settle{Consumer: 1, Tags: sent, Taken: sent[len(sent)-1], Idle: 1})
		f.AwaitHolding(holding{Ready: int64(reservedAcks - len(sent))})
	})
}

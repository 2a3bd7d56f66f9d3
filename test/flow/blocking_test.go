package flow

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
	"github.com/sluicemq/sluice/transport/wire"
)

func TestAConnectionUnblocksItselfByConsuming(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t).Via(1)
		f.Configure(`cursor: memory, memory_limit: 1MiB`)
		fill(f, 1024, kib)
		waiting := f.Begin(charged(kib))
		f.BlockedBy("queue_full", f.Queue)
		f.At(".other").Publish("passes")

		f.Take(1)
		f.Confirmed(waiting)
		f.AwaitHolding(holding{Ready: 1024})
	})
}

func TestAProducerHeldByAQuotaOutlivesThreeHeartbeats(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Set(`{quotas: {QUEUE.ingest: {rate: 1/h}}, queues: {QUEUE: {publish_quota: QUEUE.ingest}}}`)
		f.Publish("spends the quota")
		const heartbeat = time.Second
		p := peerWithHeartbeat(f, f.Cluster.Addrs()[0], heartbeat)
		go p.keepPinging(heartbeat / 10)
		p.publish(1, nil)
		var blocked wire.Blocked
		p.expect(&blocked)
		testkit.Equal(f, "the cause", string(blocked.Code)+" "+blocked.Limit, "quota_exceeded "+f.Queue+".ingest")

		for start := time.Now(); time.Since(start) < 3*heartbeat+heartbeat/2; {
			p.expect(new(wire.Pong))
		}
		f.Set(`quotas: {QUEUE.ingest: {rate: 1000/s}}`)
		testkit.Equal(f, "the refusal", p.reply().Refusal, wire.Refusal{})
	})
}

func TestTheProducersChoiceWhenFullGoesBeforeThePolicys(t *testing.T) {
	t.Parallel()
	const timeout = 200 * time.Millisecond
	const blocks, fails, timesOut = "blocks", "fails", "times out"
	for _, c := range []struct {
		policy, producer string
		option           client.PublishOption
		want             string
	}{
		{`when_full: block`, "no choice", client.Key(""), blocks},
		{`when_full: fail`, "no choice", client.Key(""), fails},
		{`full_timeout: 200ms`, "no choice", client.Key(""), timesOut},
		{`when_full: fail`, "block", client.BlockWhenFull(), blocks},
		{`full_timeout: 1ms`, "block", client.BlockWhenFull(), blocks},
		{`when_full: block`, "fail", client.FailWhenFull(), fails},
		{`when_full: fail`, "timeout", client.FullTimeout(timeout), timesOut},
		{`full_timeout: 1h`, "timeout", client.FullTimeout(timeout), timesOut},
	} {
		t.Run(c.policy+" and "+c.producer+" "+c.want, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := clustertest.OneNode(t)
				f.Configure(`store_limit: 1KiB, ` + c.policy)
				fill(f, 1, kib)
				start := time.Now()
				confirm := f.Begin(charged(kib), c.option)
				if c.want != fails {
					f.BlockedBy("queue_full", f.Queue)
				}
				if c.want == blocks {
					time.Sleep(timeout)
					f.Purge()
					f.Confirmed(confirm)
					return
				}
				_, err := confirm.Wait(f.Ctx)
				f.Refused(err, "queue_full", f.Queue)
				if waited := time.Since(start); c.want == timesOut && waited != timeout || c.want == fails && waited != 0 {
					t.Errorf("it was refused after %s", waited)
				}
				testkit.Equal(f, "further notices of a wait", len(f.Blocks), 0)
				f.Purge()
				f.Publish("the refused one is not stored before this")
				f.AwaitHolding(holding{Ready: 1})
			})
		})
	}
}

func TestBlockedProducersTakeTurns(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const producers, each = 3, 4
		f := clustertest.ThreeNodes(t)
		f.Configure(`store_limit: 1KiB`)
		fill(f, 1, kib)
		for number := range producers {
			p := f.Via(0)
			for range each {
				p.Begin(charged(kib-1), client.Key(strconv.Itoa(number)))
			}
			p.BlockedBy("queue_full", f.Queue)
		}
		var order string
		for _, m := range f.Take(1 + producers*each) {
			order += m.Key
		}
		testkit.Equal(f, "the order of the producers", order, "012012012012")
	})
}

func TestALargeBlockedMessageIsNotStarvedBySmallOnes(t *testing.T) {
	t.Parallel()
	for name, node := range map[string]int{"on its node": 0, "on another node": 1} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := clustertest.ThreeNodes(t).Via(0)
				f.Configure(`store_limit: 16KiB`)
				fill(f, 16, kib)
				large := f.Begin(charged(16 * kib))
				f.BlockedBy("queue_full", f.Queue)

				ctx, stop := context.WithCancel(f.Ctx)
				defer stop()
				small := f.Via(node)
				go func() {
					for ctx.Err() == nil {
						_, _ = small.Client.PublishAsync(ctx, f.Queue, charged(kib))
					}
				}()
				f.Consume(func(context.Context, *client.Message) error {
					time.Sleep(5 * time.Millisecond)
					return nil
				})
				f.Confirmed(large)
			})
		})
	}
}

func TestNodesTakeTurnsAtAFullQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const each, size = 30, 200 // all of them fit the first window
		f := clustertest.ThreeNodes(t)
		f.Configure(`store_limit: 201`)
		fill(f, 1, size)
		for node := range 3 {
			p := f.Via(node)
			for range each {
				p.Begin(charged(size), client.Key(strconv.Itoa(node)))
			}
			p.BlockedBy("queue_full", f.Queue)
		}
		served := map[string]int{}
		f.Must(f.Client.Consume(f.Ctx, f.Queue, func(_ context.Context, m *client.Message) error {
			served[m.Key]++
			synctest.Wait() // or all thirty turns could pass before a follower's goroutines have run
			return nil
		}, client.MaxMessages(1+each)))
		if min(served["0"], served["1"], served["2"]) < each/6 {
			t.Errorf("the nodes had %v of the first %d", served, each)
		}
		f.Drain(2 * each)
	})
}

func TestProducersBlockedOnEveryNodeLoseNothingAndKeepTheirOrder(t *testing.T) {
	const producers = 9
	each := clustertest.Size(50, 100, 5000)
	f := clustertest.OnSockets(t)
	f.Configure(`store_limit: 4KiB`)
	failures := make(chan error, producers)
	for number := range producers {
		p := f.Via(number)
		go func() {
			var err error
			for i := 0; i < each && err == nil; i++ {
				_, err = p.Client.PublishAsync(f.Ctx, f.Queue, []byte(strconv.Itoa(i)), client.Key(strconv.Itoa(number)))
			}
			failures <- errors.Join(err, p.Client.Flush(f.Ctx))
		}()
	}
	expectEachKeyInOrder(f, f.Take(producers*each))
	for range producers {
		f.Must(testkit.Receive(f, failures))
	}
	f.AwaitHolding(holding{})
}

// expectEachKeyInOrder checks that the bodies of each key count up from 0.
func expectEachKeyInOrder(f fixture, messages []*client.Message) {
	f.Helper()
	next := map[string]int{}
	for _, m := range messages {
		testkit.Equal(f, "the next of key "+m.Key, string(m.Body), strconv.Itoa(next[m.Key]))
		next[m.Key]++
	}
}

func TestABlockedPublishSurvivesItsNodeAndIsStoredOnce(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		f.Configure(`store_limit: 1KiB`)
		fill(f, 1, kib)
		var waiting []*client.Confirm
		for i := range 3 {
			waiting = append(waiting, f.Begin([]byte(strconv.Itoa(i))))
		}
		f.BlockedBy("queue_full", f.Queue)
		f.Cluster.Nodes()[0].Kill()
		f.BlockedBy("queue_full", f.Queue)

		f.Take(1)
		for _, confirm := range waiting {
			f.Confirmed(confirm)
		}
		f.AwaitHolding(holding{Ready: 3})
		testkit.Equal(f, "the order", bodies(f.Take(3)...), "0 1 2")
	})
}

func TestEachRefusalIsHeardAndGivesTheWindowBack(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`store_limit: 4KiB, when_full: fail`)
		fill(f, 1, 4*kib)
		confirms := make([]*client.Confirm, 3*mib/(4*kib)) // three of the widest windows
		for i := range confirms {
			confirms[i] = f.Begin(charged(4 * kib))
		}
		for _, confirm := range confirms {
			_, err := confirm.Wait(f.Ctx)
			f.Refused(err, "queue_full", f.Queue)
		}
		f.Purge()
		f.Must(try(f, 4*kib))
	})
}

func TestAWindowIsAtMostAMiBOrOneLargerMessage(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		p := dialPeer(f, f.Cluster.Addrs()[0])
		testkit.Equal(f, "the first window", p.window, 16*kib)
		p.publish(1, make([]byte, 2*mib))
		reply := p.reply()
		testkit.Equal(f, "the refusal", reply.Refusal, wire.Refusal{})
		testkit.Equal(f, "the window", reply.Window, mib)
	})
}

func TestAProducerMayFillItsWindowAndIsCutOffBeyondIt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`store_limit: 16KiB`)
		fill(f, 16, kib)
		p := dialPeer(f, f.Cluster.Addrs()[0])
		fits := uint64(p.window / kib)
		for seq := range fits {
			p.publish(1+seq, make([]byte, kib-message.Overhead))
		}
		p.expect(new(wire.Blocked))
		p.send(new(wire.Ping))
		p.expect(new(wire.Pong))

		p.publish(1+fits, nil)
		var closed wire.Close
		p.expect(&closed)
		testkit.Equal(f, "the cause", closed.Code, refusal.WindowExceeded)
		f.Purge()
		f.Publish("nothing that was blocked comes before this")
		f.AwaitHolding(holding{Ready: 1})
	})
}

func TestBlockedProducersLeaveMemoryForOthers(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.MemoryLimit(2*mib))
		memory := f.Usage().Memory
		testkit.Equal(f, "the producers' share", fmt.Sprintf("%.2f", float64(memory.Producers.Limit)/(2*mib)), "0.60")
		testkit.Equal(f, "both shares", memory.Producers.Limit+memory.Consumers.Limit, 2*mib)

		f.Configure(`store_limit: 64KiB`)
		fill(f, 1, 64*kib)
		const producers = 50 // together, more than the node's memory
		var waiting []*client.Confirm
		for range producers {
			p := f.Via(0)
			waiting = append(waiting, p.Begin(charged(64*kib)))
			_ = testkit.Receive(p, p.Blocks) // whatever the cause
		}
		if used := f.Usage().Memory.Producers.Used; used < 64*kib || used > memory.Producers.Limit {
			t.Fatalf("blocked producers hold %d bytes of %d", used, memory.Producers.Limit)
		}

		other := f.At(".other")
		fill(other, 100, 32*kib)
		other.Drain(100)

		f.Drain(1 + producers)
		for _, confirm := range waiting {
			f.Confirmed(confirm)
		}
		testkit.AwaitEqual(f, "memory in use", 0, func() int64 { return f.Usage().Memory.Producers.Used })
	})
}

func TestAProducerLearnsItsLimitEvenWhenMemoryIsTaken(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.MemoryLimit(mib))
		f.Configure(`store_limit: 200KiB`)
		fill(f, 1, 200*kib)
		for range 3 {
			p := f.Via(0)
			p.Begin(charged(200 * kib))
			if cause := testkit.Receive(p, p.Blocks); cause.Limit != f.Queue {
				t.Errorf("the cause is %+v; want the queue's limit", cause)
			}
		}
		f.Configure(`store_limit: 0`)
		f.AwaitHolding(holding{Ready: 4})
	})
}

func TestAConsumerThatStopsReadingLeavesMemoryForOthers(t *testing.T) {
	f := clustertest.OnSockets(t, sluicetest.Nodes(1), sluicetest.MemoryLimit(2*mib))
	const leased = 60 // more than the sockets' buffers and the node's memory together
	fill(f, leased, 256*kib)
	dialPeer(f, f.Cluster.Addr()).send(&wire.Consume{Consumer: 1, From: f.Queue, Paced: true, Idle: leased})
	f.AwaitHolding(holding{Unacked: leased})

	other := f.At(".other")
	fill(other, 20, 256*kib)
	other.Drain(20)
	f.AwaitHolding(holding{Unacked: leased})
}

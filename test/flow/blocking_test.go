package flow

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/sluicetest"
	"github.com/sluicemq/sluice/transport/wire"
)

func TestAConnectionUnblocksItselfByConsuming(t *testing.T) {
	f := onShared(t, `cursor: memory, memory_limit: 1MiB`).via(1)
	f.fill(1024, kib)
	waiting := f.begin(charged(kib))
	f.blockedBy("queue_full", f.queue)
	f.at(".other").publish("passes")

	f.take(1)
	f.confirmed(waiting)
	f.untilHolding(holding{ready: 1024})
}

func TestAProducerHeldByAQuotaOutlivesThreeHeartbeats(t *testing.T) {
	f := onShared(t, "")
	f.change(`{quotas: {QUEUE.ingest: {rate: 1/h}}, queues: {QUEUE: {publish_quota: QUEUE.ingest}}}`)
	f.publish("spends the quota")
	const heartbeat = time.Second
	p := f.peerWithHeartbeat(f.cluster.Addrs()[0], heartbeat)
	go p.keepPinging(heartbeat / 10)
	p.publish(1, nil)
	var blocked wire.Blocked
	p.expect(&blocked)
	equal(f, "the cause", string(blocked.Code)+" "+blocked.Limit, "quota_exceeded "+f.queue+".ingest")

	for start := time.Now(); time.Since(start) < 3*heartbeat+heartbeat/2; {
		p.expect(new(wire.Pong))
	}
	f.change(`quotas: {QUEUE.ingest: {rate: 1000/s}}`)
	equal(f, "the refusal", p.reply().Refusal, wire.Refusal{})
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
			f := onShared(t, `store_limit: 1KiB, `+c.policy)
			f.fill(1, kib)
			start := time.Now()
			confirm := f.begin(charged(kib), c.option)
			if c.want != fails {
				f.blockedBy("queue_full", f.queue)
			}
			if c.want == blocks {
				time.Sleep(timeout)
				f.purge()
				f.confirmed(confirm)
				return
			}
			_, err := confirm.Wait(f.ctx)
			f.refused(err, "queue_full", f.queue)
			if waited := time.Since(start); c.want == timesOut && waited < timeout {
				t.Errorf("it was refused after only %s", waited)
			}
			equal(f, "further notices of a wait", len(f.blocks), 0)
			f.purge()
			f.publish("the refused one is not stored before this")
			f.untilHolding(holding{ready: 1})
		})
	}
}

func TestBlockedProducersTakeTurns(t *testing.T) {
	const producers, each = 3, 4
	f := onShared(t, `store_limit: 1KiB`)
	f.fill(1, kib)
	for number := range producers {
		p := f.via(0)
		for range each {
			p.begin(charged(kib-1), client.Key(strconv.Itoa(number)))
		}
		p.blockedBy("queue_full", f.queue)
	}
	var order string
	for _, m := range f.take(1 + producers*each) {
		order += m.Key
	}
	equal(f, "the order of the producers", order, "012012012012")
}

func TestALargeBlockedMessageIsNotStarvedBySmallOnes(t *testing.T) {
	t.Parallel()
	for name, node := range map[string]int{"on its node": 0, "on another node": 1} {
		t.Run(name, func(t *testing.T) {
			f := onShared(t, `store_limit: 16KiB`).via(0)
			f.fill(16, kib)
			large := f.begin(charged(16 * kib))
			f.blockedBy("queue_full", f.queue)

			ctx, stop := context.WithCancel(f.ctx)
			defer stop()
			small := f.via(node)
			go func() {
				for ctx.Err() == nil {
					_, _ = small.client.PublishAsync(ctx, f.queue, charged(kib))
				}
			}()
			f.consume(func(context.Context, *client.Message) error {
				time.Sleep(5 * time.Millisecond)
				return nil
			})
			f.confirmed(large)
		})
	}
}

func TestNodesTakeTurnsAtAFullQueue(t *testing.T) {
	const each, size = 30, 200 // all of them fit the first window
	f := onShared(t, `store_limit: 201`)
	f.fill(1, size)
	for node := range 3 {
		p := f.via(node)
		for range each {
			p.begin(charged(size), client.Key(strconv.Itoa(node)))
		}
		p.blockedBy("queue_full", f.queue)
	}
	served := map[string]int{}
	for _, m := range f.take(1 + each) {
		served[m.Key]++
	}
	if min(served["0"], served["1"], served["2"]) < each/6 {
		t.Errorf("the nodes had %v of the first %d", served, each)
	}
	f.drain(2 * each)
}

func TestProducersBlockedOnEveryNodeLoseNothingAndKeepTheirOrder(t *testing.T) {
	const producers = 9
	each := scale(100, 5000)
	f := onShared(t, `store_limit: 4KiB`)
	failures := make(chan error, producers)
	for number := range producers {
		p := f.via(number)
		go func() {
			var err error
			for i := 0; i < each && err == nil; i++ {
				_, err = p.client.PublishAsync(f.ctx, f.queue, []byte(strconv.Itoa(i)), client.Key(strconv.Itoa(number)))
			}
			failures <- errors.Join(err, p.client.Flush(f.ctx))
		}()
	}
	f.expectEachKeyInOrder(f.take(producers * each))
	for range producers {
		f.ok(receive(f, failures))
	}
	f.untilHolding(holding{})
}

// expectEachKeyInOrder checks that the bodies of each key count up from 0.
func (f fixture) expectEachKeyInOrder(messages []*client.Message) {
	f.Helper()
	next := map[string]int{}
	for _, m := range messages {
		equal(f, "the next of key "+m.Key, string(m.Body), strconv.Itoa(next[m.Key]))
		next[m.Key]++
	}
}

func TestABlockedPublishSurvivesItsNodeAndIsStoredOnce(t *testing.T) {
	f := onOwn(t)
	f.configure(`store_limit: 1KiB`)
	f.fill(1, kib)
	var waiting []*client.Confirm
	for i := range 3 {
		waiting = append(waiting, f.begin([]byte(strconv.Itoa(i))))
	}
	f.blockedBy("queue_full", f.queue)
	f.cluster.Nodes()[0].Kill()
	f.blockedBy("queue_full", f.queue)

	f.take(1)
	for _, confirm := range waiting {
		f.confirmed(confirm)
	}
	f.untilHolding(holding{ready: 3})
	equal(f, "the order", bodies(f.take(3)...), "0 1 2")
}

func TestEachRefusalIsHeardAndGivesTheWindowBack(t *testing.T) {
	f := onShared(t, `store_limit: 4KiB, when_full: fail`)
	f.fill(1, 4*kib)
	confirms := make([]*client.Confirm, 3*mib/(4*kib)) // three of the widest windows
	for i := range confirms {
		confirms[i] = f.begin(charged(4 * kib))
	}
	for _, confirm := range confirms {
		_, err := confirm.Wait(f.ctx)
		f.refused(err, "queue_full", f.queue)
	}
	f.purge()
	f.ok(f.try(4 * kib))
}

func TestAWindowIsAtMostAMiBOrOneLargerMessage(t *testing.T) {
	f := onShared(t, "")
	p := f.peer(f.cluster.Addrs()[0])
	equal(f, "the first window", p.window, 16*kib)
	p.publish(1, make([]byte, 2*mib))
	reply := p.reply()
	equal(f, "the refusal", reply.Refusal, wire.Refusal{})
	equal(f, "the window", reply.Window, mib)
}

func TestAProducerMayFillItsWindowAndIsCutOffBeyondIt(t *testing.T) {
	f := onShared(t, `store_limit: 16KiB`)
	f.fill(16, kib)
	p := f.peer(f.cluster.Addrs()[0])
	fits := uint64(p.window / kib)
	for seq := range fits {
		p.publish(1+seq, make([]byte, kib-wire.MessageOverhead))
	}
	p.expect(new(wire.Blocked))
	p.send(new(wire.Ping))
	p.expect(new(wire.Pong))

	p.publish(1+fits, nil)
	var closed wire.Close
	p.expect(&closed)
	equal(f, "the cause", closed.Code, refusal.WindowExceeded)
	f.purge()
	f.publish("nothing that was blocked comes before this")
	f.untilHolding(holding{ready: 1})
}

func TestBlockedProducersLeaveMemoryForOthers(t *testing.T) {
	f := onOwn(t, sluicetest.Nodes(1), sluicetest.MemoryLimit(2*mib))
	memory := f.usage().Memory
	equal(f, "the producers' share", fmt.Sprintf("%.2f", float64(memory.Producers.Limit)/(2*mib)), "0.60")
	equal(f, "both shares", memory.Producers.Limit+memory.Consumers.Limit, 2*mib)

	f.configure(`store_limit: 64KiB`)
	f.fill(1, 64*kib)
	const producers = 50 // together, more than the node's memory
	var waiting []*client.Confirm
	for range producers {
		p := f.via(0)
		waiting = append(waiting, p.begin(charged(64*kib)))
		_ = receive(p, p.blocks) // whatever the cause
	}
	if used := f.usage().Memory.Producers.Used; used < 64*kib || used > memory.Producers.Limit {
		t.Fatalf("blocked producers hold %d bytes of %d", used, memory.Producers.Limit)
	}

	other := f.at(".other")
	other.fill(100, 32*kib)
	other.drain(100)

	f.drain(1 + producers)
	for _, confirm := range waiting {
		f.confirmed(confirm)
	}
	until(f, "memory in use", 0, func() int64 { return f.usage().Memory.Producers.Used })
}

func TestAProducerLearnsItsLimitEvenWhenMemoryIsTaken(t *testing.T) {
	f := onOwn(t, sluicetest.Nodes(1), sluicetest.MemoryLimit(mib))
	f.configure(`store_limit: 200KiB`)
	f.fill(1, 200*kib)
	for range 3 {
		p := f.via(0)
		p.begin(charged(200 * kib))
		if cause := receive(p, p.blocks); cause.Limit != f.queue {
			t.Errorf("the cause is %+v; want the queue's limit", cause)
		}
	}
	f.configure(`store_limit: 0`)
	f.untilHolding(holding{ready: 4})
}

func TestAConsumerThatStopsReadingLeavesMemoryForOthers(t *testing.T) {
	f := onOwn(t, sluicetest.Nodes(1), sluicetest.MemoryLimit(2*mib))
	const leased = 60 // more than the sockets' buffers and the node's memory together
	f.fill(leased, 256*kib)
	f.peer(f.cluster.Addr()).send(&wire.Consume{Consumer: 1, From: f.queue, Paced: true, Idle: leased})
	f.untilHolding(holding{unacked: leased})

	other := f.at(".other")
	other.fill(20, 256*kib)
	other.drain(20)
	f.untilHolding(holding{unacked: leased})
}

package broker_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/testkit"
)

func (l *link) setPolicy(yaml string) {
	l.t.Helper()
	document, err := policy.Parse([]byte(yaml))
	testkit.Must(l.t, err)
	_, err = l.caller.Policy().Change(l.t.Context(), policy.Change{Set: *document}, false)
	testkit.Must(l.t, err)
}

// spread sends each message to a queue of its own, under a prefix.
func spread(prefix string) func(int, *message.Message) {
	return func(i int, m *message.Message) { m.To = destination.Name(fmt.Sprint(prefix, ".", i)) }
}

// hoard has a consumer start up to n messages, and settle none.
func (l *link) hoard(id broker.ConsumerID, n int) (last *broker.Delivery) {
	for i := range n {
		if last = l.receive(id); i == n-1 || len(l.unread) == 0 {
			l.Settle(0, &broker.Settlement{Consumer: id, Progress: &broker.Progress{Taken: last.Tag, Idle: 10_000}})
		}
	}
	return last
}

func TestAConsumerHoldsNoMoreThanTheLimitAndExplainNamesIt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokersWith(t, 1, broker.Config{MaxUnacked: 500})[0])
		l.store("q", 0, 2000, nil)
		l.subscribe(1, broker.Subscription{Source: "q", Paced: true, Idle: 100, Prefetch: 100})
		last := l.hoard(1, 500)
		time.Sleep(time.Second)
		l.awaitCounts("q", 1500, 500)
		report, err := l.caller.Queues().Explain(t.Context(), "q")
		testkit.Must(t, err)
		if f := report.Findings; len(f) != 1 || f[0].Cause != explain.UnackedLimit || !strings.Contains(f[0].Advice, "--max-unacked") {
			t.Errorf("the findings are %+v", f)
		}
		l.judge(last, broker.Done)
		l.awaitCounts("q", 1499, 500)
	})
}

func TestAConsumerMayHoldVeryManyAndAckThemInAnyOrder(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		held := testkit.Size(10_000, 300_000)
		l := linkTo(t, openBrokers(t, 1)[0])
		l.store("q", 0, held, nil)
		l.subscribe(1, broker.Subscription{Source: "q", Paced: true, Idle: 10_000, Prefetch: 10_000})
		last := l.hoard(1, held).Tag
		l.awaitCounts("q", 0, int64(held))
		for tag := last; tag > last/2; {
			var tags []uint64
			for ; len(tags) < 1000; tag-- {
				tags = append(tags, tag)
			}
			l.expect("", func(r broker.Request) { l.Settle(r, &broker.Settlement{Consumer: 1, Tags: tags}) })
		}
		l.expect("", func(r broker.Request) { l.Settle(r, &broker.Settlement{Consumer: 1, UpTo: last}) })
		l.awaitCounts("q", 0, 0)
	})
}

func TestAmongThousandsOfBlockedProducersEachIsServedAndGivesUpInTime(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const crowd = 5000
		node := openBrokers(t, 1)[0]
		l, blocked := linkTo(t, node), linkTo(t, node)
		l.setPolicy(`queues: {"full.>": {store_limit: 100, full_timeout: 3s}}`)
		l.store("full", 0, crowd, spread("full"))
		began := time.Now()
		for i := range crowd {
			p := &broker.Publish{Sequence: broker.Sequence{Producer: fmt.Sprint(i), Seq: 1}}
			spread("full")(i, &p.Message)
			blocked.Publish(broker.Request(1+i), p)
		}
		time.Sleep(2 * time.Second)
		testkit.Equal(t, "the blocked producers", node.Broker.Stats().BlockedProducers, crowd)
		testkit.Equal(t, "those listed", len(node.Broker.BlockedProducers()), crowd)

		_, err := l.caller.Messages().Change(t.Context(), "full.2500", admin.Change{Verb: fsm.PurgeEach})
		testkit.Must(t, err)
		time.Sleep(100 * time.Millisecond)
		testkit.Equal(t, "the blocked producers after a purge", node.Broker.Stats().BlockedProducers, crowd-1)
		time.Sleep(time.Until(began.Add(3*time.Second - time.Millisecond)))
		testkit.Equal(t, "those just before their timeout", node.Broker.Stats().BlockedProducers, crowd-1)
		time.Sleep(100 * time.Millisecond)
		testkit.Equal(t, "those after it", node.Broker.Stats().BlockedProducers, 0)
		testkit.Equal(t, "their memory", node.Broker.Stats().ProducerMemory.Used, 0)
	})
}

func TestAmongThousandsOfConsumersEachAckTimeoutIsNoticed(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const crowd = 3000
		l := linkTo(t, openBrokers(t, 1)[0])
		l.setPolicy(`queues: {q: {ack_timeout: 1s, max_attempts: 1}}`)
		for id := range broker.ConsumerID(crowd) {
			l.Consume(0, 1+id, broker.Subscription{Source: "q", Prefetch: 1})
		}
		l.store("q", 0, crowd, nil)
		for range crowd {
			l.receive(0)
		}
		time.Sleep(1100 * time.Millisecond)
		info, err := l.caller.Queues().Get(t.Context(), "q")
		testkit.Must(t, err)
		testkit.Equal(t, "the dead letters", info.Dead, crowd)
	})
}

func TestTheConsumersOfAClosedConnectionAllEndAndLetOthersPass(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const crowd = 3000
		node := openBrokers(t, 1)[0]
		l, other := linkTo(t, node), linkTo(t, node)
		l.expect("", func(r broker.Request) { l.Claim(r, "app", false) })
		for id := range broker.ConsumerID(crowd) {
			l.Consume(0, 1+id, broker.Subscription{Source: "q", Prefetch: 1})
		}
		other.store("q", 0, crowd, nil)
		other.awaitCounts("q", 0, crowd)

		var most atomic.Int64
		node.Replica.Lock()
		node.Replica.Watch(replica.Hooks{AfterAnswers: func(effects *fsm.Effects) {
			most.Store(max(most.Load(), int64(len(effects.Answers))))
		}})
		node.Replica.Unlock()
		l.Close()
		testkit.Eventually(t, func() error {
			other.Claim(1, "app", false)
			return nextEvent(other, func(*broker.Reply) bool { return true }).Err.OrNil()
		})
		info, err := other.caller.Queues().Get(t.Context(), "q")
		testkit.Must(t, err)
		testkit.Equal(t, "the consumers that outlast their client id", info.Consumers, 0)
		other.awaitCounts("q", crowd, 0)
		if most.Load() > crowd/4 {
			t.Errorf("one entry had %d commands", most.Load())
		}
	})
}

func TestTheQueuesThatOneConnectionsPatternsReadAreBounded(t *testing.T) {
	testkit.Long(t, "65,536 consumers in the log")
	testkit.FakeTime(t, func(t *testing.T) {
		l, all := linkTo(t, openBrokers(t, 1)[0]), broker.Subscription{Source: "w.*"}
		l.store("w", 0, 1024, spread("w"))
		for id := range broker.ConsumerID(64) {
			l.subscribe(1+id, all)
		}
		l.expect(refusal.TooLarge, func(r broker.Request) { l.Consume(r, 65, all) })
		l.stop(1)
		l.subscribe(65, all)
	})
}

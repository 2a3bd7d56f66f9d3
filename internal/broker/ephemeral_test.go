package broker_test

import (
	"errors"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
)

var (
	replies        = destination.Temporary("replies")
	queueOfReplies = destination.Destination{Name: replies}
	topicOfReplies = destination.Destination{Name: replies, Topic: true}
)

func (l *link) hear(want broker.Temporary) {
	l.t.Helper()
	if got := nextEvent[*broker.Temporary](l, nil); *got != want {
		l.t.Fatalf("heard %+v, want %+v", *got, want)
	}
}

func TestATemporaryEndsWithItsSessionOrItsNodeAndStaysGone(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		nodes := openBrokers(t, 3)
		owner, other := linkTo(t, nodes[0]), linkTo(t, nodes[1])
		owner.expect(refusal.BadRequest, func(r broker.Request) { owner.Temporary(r, destination.Destination{Name: "replies"}, true) })
		owner.expect("", func(r broker.Request) { owner.Temporary(r, queueOfReplies, true) })
		other.store(replies, 7, 2, nil)
		other.WatchTemporaries()
		other.hear(broker.Temporary{Destination: queueOfReplies})
		other.expect(refusal.InUse, func(r broker.Request) { other.Temporary(r, queueOfReplies, false) })
		owner.subscribe(1, broker.Subscription{Source: replies, Prefetch: 1})
		wantBodies(t, owner.take(1, 1), 7)

		owner.Close()
		other.hear(broker.Temporary{Destination: queueOfReplies, Gone: true})
		other.expect(refusal.NotFound, func(r broker.Request) {
			other.Publish(r, &broker.Publish{Message: message.Message{To: replies}})
		})
		other.expect(refusal.NotFound, func(r broker.Request) { other.Consume(r, 1, broker.Subscription{Source: replies}) })
		if queues, err := other.caller.Queues().List(t.Context()); err != nil || len(queues) > 0 {
			t.Errorf("the queues are %v, %v; want none", queues, err)
		}

		doomed := linkTo(t, nodes[2])
		doomed.expect("", func(r broker.Request) { doomed.Temporary(r, topicOfReplies, true) })
		other.hear(broker.Temporary{Destination: topicOfReplies})
		nodes[2].Kill()
		other.hear(broker.Temporary{Destination: topicOfReplies, Gone: true})
	})
}

func TestAClientIDHasOneHolderAndCanBeTakenOver(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		nodes := openBrokers(t, 3)
		stale, fresh := linkTo(t, nodes[0]), linkTo(t, nodes[1])
		stale.expect("", func(r broker.Request) { stale.Claim(r, "app", false) })
		stale.expect("", func(r broker.Request) { stale.Temporary(r, queueOfReplies, true) })
		fresh.expect(refusal.InUse, func(r broker.Request) { fresh.Claim(r, "app", false) })
		fresh.Claim(0, "app", true)
		fresh.expect("", func(r broker.Request) { fresh.Temporary(r, queueOfReplies, true) })
		_, err := stale.Events(t.Context(), nil)
		if ended, ok := errors.AsType[*refusal.Error](err); !ok || ended.Code != refusal.InUse {
			t.Fatalf("the stale session ended with %v", err)
		}
		third := linkTo(t, nodes[0])
		third.expect(refusal.InUse, func(r broker.Request) { third.Claim(r, "app", false) })
		third.store(replies, 0, 1, nil)
		fresh.Close()
		next := linkTo(t, nodes[1])
		next.expect("", func(r broker.Request) { next.Claim(r, "app", false) })
	})
}

func TestAVirtualTopicReachesItsQueuesAndIsStoredOnce(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		for _, name := range []destination.Name{"Consumer.A.VirtualTopic.X", "Consumer.B.VirtualTopic.X", "Consumer.A.VirtualTopic.Y"} {
			l.subscribe(1, broker.Subscription{Source: name})
			l.stop(1)
		}
		l.store("VirtualTopic.X", 0, 3, toTopic)
		l.awaitCounts("Consumer.B.VirtualTopic.X", 3, 0)
		l.awaitCounts("Consumer.A.VirtualTopic.Y", 0, 0)
		l.subscribe(1, broker.Subscription{Source: "Consumer.A.VirtualTopic.X", Prefetch: 5})
		info, err := l.caller.Queues().Get(t.Context(), "Consumer.B.VirtualTopic.X")
		usage, usageErr := l.caller.Cluster().Usage(t.Context())
		if err != nil || usageErr != nil || usage.Store.Used != info.Bytes {
			t.Errorf("the store holds %d bytes and one queue %d: %v, %v", usage.Store.Used, info.Bytes, err, usageErr)
		}
		wantBodies(t, l.take(1, 3), 0, 1, 2)
	})
}

func TestAMessageMayNameItsDeadLetterQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		l.store("expiring", 0, 1, func(_ int, m *message.Message) { m.DeadLetter, m.TTL = "DLQ", time.Millisecond })
		l.store("q", 0, 1, func(_ int, m *message.Message) { m.DeadLetter = "DLQ" })
		l.store("q", 1, 1, nil)
		l.subscribe(1, broker.Subscription{Source: "q", Prefetch: 1})
		l.judge(l.receive(1), broker.Hopeless)
		l.judge(l.receive(1), broker.Hopeless)
		l.awaitCounts("DLQ", 2, 0)
		l.awaitCounts("q.dead", 1, 0)
	})
}

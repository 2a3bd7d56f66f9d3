package broker_test

import (
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestACumulativeAckOverATimedOutDeliveryIsNotConfirmed(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		settings := policy.Queue{AckTimeout: new(policy.Duration(50 * time.Millisecond)), Backoff: new(policy.Duration(time.Minute))}
		if _, err := l.caller.Policy().Change(t.Context(), policy.Change{Set: policy.Document{Queues: map[string]policy.Queue{"q": settings}}}, false); err != nil {
			t.Fatal(err)
		}
		l.store("q", 0, 1, nil)
		l.subscribe(1, broker.Subscription{Source: "q", Prefetch: 1})
		late := l.receive(1)
		l.awaitCounts("q", 0, 0)
		l.expect(refusal.LeaseExpired, func(r broker.Request) { l.Settle(r, &broker.Settlement{Consumer: 1, UpTo: late.Tag}) })
		// It is told once; later cumulative acks pass over the same tag again.
		l.expect("", func(r broker.Request) { l.Settle(r, &broker.Settlement{Consumer: 1, UpTo: late.Tag}) })
	})
}

func TestAResendThatThisNodeWouldNotTakeIsNeverCalledRefused(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		b := openBrokers(t, 1)[0]
		first, second := linkTo(t, b), linkTo(t, b)
		publish := func(l *link, seq broker.Sequence, size int) func(broker.Request) {
			seq.Producer = "p"
			return func(r broker.Request) {
				l.Publish(r, &broker.Publish{Sequence: seq, Message: message.Message{To: "q", Body: make([]byte, size)}})
			}
		}
		tooLarge := b.Broker.MaxMessage() + 1
		first.expect("", publish(first, broker.Sequence{Seq: 1}, 1))
		second.expect("", publish(second, broker.Sequence{Seq: 1, Resent: true}, tooLarge))
		second.expect(refusal.OutcomeUnknown, publish(second, broker.Sequence{Seq: 2, Resent: true}, tooLarge))
		second.expect(refusal.TooLarge, publish(second, broker.Sequence{Seq: 3}, tooLarge))
	})
}

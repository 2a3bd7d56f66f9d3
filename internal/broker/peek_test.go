package broker_test

import (
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestAPeekShowsEveryCopyOfATopicsMessageThatMeetsInOneQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		l.setPolicy(`routes: {copies: {from: "topic://events", to: [a, b, c]}}`)
		l.store("events", 0, 100, func(_ int, m *message.Message) { m.Topic, m.TTL, m.DeadLetter = true, time.Second, "shared" })
		l.awaitCounts("shared", 300, 0)
		l.subscribe(1, broker.Subscription{Source: "shared", Prefetch: 1})
		l.awaitCounts("shared", 299, 1)

		peeked, err := l.caller.Messages().Peek(t.Context(), "shared", fsm.Filter{Count: 1000}, "")
		testkit.Must(t, err)
		testkit.Equal(t, "the messages shown", len(peeked.Messages), 300)
	})
}

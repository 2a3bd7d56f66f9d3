package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestWhatAWideTopicHasConfirmedIsShownAtOnce(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const queues, messages = 500, 200
		l := linkTo(t, openBrokers(t, 1)[0])
		name := func(i int) destination.Name { return destination.Name(fmt.Sprintf("Consumer.c%03d.VirtualTopic.X", i)) }
		for i := range queues {
			l.subscribe(1, broker.Subscription{Source: name(i)})
			l.stop(1)
		}
		l.store("VirtualTopic.X", 0, messages, toTopic)
		l.subscribe(1, broker.Subscription{Source: name(queues - 1), Prefetch: 50, Browse: true})
		peeked, err := l.caller.Messages().Peek(t.Context(), string(name(queues-1)), fsm.Filter{Count: 1000}, "")
		testkit.Must(t, err)
		testkit.Equal(t, "the messages peeked", len(peeked.Messages), messages)
		for i, m := range peeked.Messages {
			testkit.Equal(t, "a body", m.Body, fmt.Sprint(i))
		}
		wantBodies(t, l.take(1, messages), numbers(messages, anyNumber)...)
	})
}

func TestStalledSubscribersLoseMessagesBeforeTheyFillTheMetadata(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		node := openBrokers(t, 1)[0]
		l, stalled := linkTo(t, node), linkTo(t, node)
		l.setPolicy(`usage: {store: 64MiB, metadata: 8MiB}`)
		for id := range broker.ConsumerID(10) {
			stalled.subscribe(1+id, broker.Subscription{Source: "tick", Topic: true, Prefetch: 10})
		}
		for range 20 {
			l.store("tick", 0, 2000, toTopic)
			time.Sleep(100 * time.Millisecond) // for the fan-out
		}
		l.store("other", 0, 100, func(i int, m *message.Message) { m.Key = fmt.Sprint(i) })
		l.awaitCounts("other", 100, 0)
	})
}

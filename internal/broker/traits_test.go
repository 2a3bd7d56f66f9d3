package broker_test

import (
	"strconv"
	"testing"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestTheOldestExclusiveConsumerGetsEverything(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		nodes := openBrokers(t, 3)
		plain, first, second := linkTo(t, nodes[0]), linkTo(t, nodes[2]), linkTo(t, nodes[1])
		plain.subscribe(1, broker.Subscription{Source: "q", Prefetch: 10})
		first.subscribe(1, broker.Subscription{Source: "q", Prefetch: 10, Exclusive: true})
		second.subscribe(1, broker.Subscription{Source: "q", Prefetch: 10, Exclusive: true})
		for _, l := range []*link{first, second, plain} {
			plain.store("q", 0, 20, nil)
			wantBodies(t, l.take(1, 20), numbers(20, anyNumber)...)
			l.stop(1)
		}
	})
}

func TestAKeyStaysWithItsConsumerAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for name, filter := range map[string]func(*broker.Delivery) bool{"unfiltered": nil, "filtered": bodyIs(anyNumber)} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				l := linkTo(t, openBrokers(t, 1)[0])
				keyed := func(key string) func(int, *message.Message) {
					return func(_ int, m *message.Message) { m.Key = key }
				}
				sub := broker.Subscription{Source: "q", Prefetch: 1, Sticky: true, Filter: filter}
				l.subscribe(1, sub)
				l.store("q", 0, 1, keyed("a"))
				held := l.receive(1)
				l.subscribe(2, sub)
				l.store("q", 1, 400, keyed("a"))
				l.store("q", 1000, 3, keyed("b"))
				wantBodies(t, l.take(2, 3), 1000, 1001, 1002)
				l.store("q", 2000, 2, nil)
				wantBodies(t, l.take(2, 2), 2000, 2001)

				l.judge(held, broker.Done)
				wantBodies(t, l.take(1, 3), 1, 2, 3)
				l.stop(1)
				wantBodies(t, l.take(2, 397), numbers(401, func(i int) bool { return i > 3 })...)
			})
		})
	}
}

func TestKeysAreSpreadAndStayWhenAConsumerJoins(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		owners, served := map[string]broker.ConsumerID{}, map[broker.ConsumerID]bool{}
		for id := range broker.ConsumerID(3) {
			l.subscribe(id+1, broker.Subscription{Source: "q", Prefetch: 5, Sticky: true})
			l.store("q", 0, 300, func(i int, m *message.Message) { m.Key = strconv.Itoa(i % (20 * int(id+1))) })
			for range 300 {
				d := l.receive(0)
				if owner, known := owners[d.Key]; known && owner != d.Consumer {
					t.Fatalf("key %s moved from consumer %d to %d", d.Key, owner, d.Consumer)
				}
				owners[d.Key], served[d.Consumer] = d.Consumer, true
				l.Settle(0, &broker.Settlement{Consumer: d.Consumer, UpTo: d.Tag})
			}
		}
		if len(served) != 3 {
			t.Errorf("only %v were served", served)
		}
	})
}

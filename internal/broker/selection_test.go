package broker_test

import (
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
)

func isEven(i int) bool  { return i%2 == 0 }
func anyNumber(int) bool { return true }

func TestAFilterFindsDeepMatchesInOrderAndLeavesTheRest(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		nodes := openBrokers(t, 3)
		producer, consumer := linkTo(t, nodes[0]), linkTo(t, nodes[1])
		const n = 20_000
		wanted := func(i int) bool { return i > 15_000 && (i%7 == 0 || i/1000 == 17) }
		producer.store("q", 0, n, nil)
		var tested atomic.Int64
		consumer.subscribe(1, broker.Subscription{Source: "q", Prefetch: 100, Filter: func(d *broker.Delivery) bool {
			tested.Add(1)
			return wanted(bodyOf(d))
		}})
		want := numbers(n, wanted)
		wantBodies(t, consumer.take(1, len(want)), want...)
		for i := range 20 {
			producer.store("q", 7*(n+i), 1, nil)
			wantBodies(t, consumer.take(1, 1), 7*(n+i))
		}
		if got := tested.Load(); got != n+20 {
			t.Errorf("the filter ran %d times for %d messages", got, n+20)
		}
		other := linkTo(t, nodes[2])
		other.subscribe(1, broker.Subscription{Source: "q", Prefetch: 1000})
		wantBodies(t, other.take(1, n-len(want)), numbers(n, func(i int) bool { return !wanted(i) })...)
		other.awaitCounts("q", 0, 0)
	})
}

func TestAFilterKeepsTheOrderOfEachKeyAndPriorityThroughABurst(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		shape := func(i int, m *message.Message) { m.Key, m.Priority = strconv.Itoa(i%1501), i%3 }
		l.store("q", 0, 6000, shape)
		l.subscribe(1, broker.Subscription{Source: "q", Prefetch: 50, Filter: bodyIs(isEven)})
		l.store("q", 6000, 12_000, shape)
		got, latest := l.take(1, 9000), map[int]int{}
		for _, i := range got {
			if lane := i % (1501 * 3); i < latest[lane] {
				t.Fatalf("%d came after %d", i, latest[lane])
			} else {
				latest[lane] = i
			}
		}
		if got[0]%3 != 2 {
			t.Errorf("the first, %d, is not of the highest priority", got[0])
		}
		wantBodies(t, slices.Sorted(slices.Values(got)), numbers(18_000, isEven)...)
		l.awaitCounts("q", 9000, 0)
	})
}

func TestAMessageThatComesBackFindsItsPlaceAndAFilterThatHadPassedIt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		l.store("q", 0, 1000, nil)
		l.subscribe(1, broker.Subscription{Source: "q", Prefetch: 1, Filter: bodyIs(func(i int) bool { return i == 500 })})
		l.receive(1)
		l.subscribe(2, broker.Subscription{Source: "q", Prefetch: 1, Filter: bodyIs(func(i int) bool { return i == 500 || i == 999 })})
		wantBodies(t, l.take(2, 1), 999)
		l.stop(1)
		wantBodies(t, []int{bodyOf(l.receive(2))}, 500)
		l.stop(2)
		l.subscribe(3, broker.Subscription{Source: "q", Prefetch: 100})
		wantBodies(t, l.take(3, 999), numbers(999, anyNumber)...)
	})
}

func TestAFilteredConsumerGetsItsShare(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		nodes := openBrokers(t, 3)
		producer, l := linkTo(t, nodes[0]), linkTo(t, nodes[1])
		l.subscribe(1, broker.Subscription{Source: "q", Prefetch: 10})
		l.subscribe(2, broker.Subscription{Source: "q", Prefetch: 10, Filter: bodyIs(anyNumber)})
		shares := map[broker.ConsumerID]int{}
		for i := range 40 {
			producer.store("q", i, 1, nil)
			d := l.receive(0)
			shares[d.Consumer]++
			l.judge(d, broker.Done)
		}
		if shares[1] < 10 || shares[2] < 10 {
			t.Errorf("of single messages they got %v", shares)
		}
		clear(shares)
		producer.store("q", 0, 2000, nil)
		for range 2000 {
			d := l.receive(0)
			shares[d.Consumer]++
			l.Settle(0, &broker.Settlement{Consumer: d.Consumer, UpTo: d.Tag})
		}
		if shares[1] < 400 || shares[2] < 400 {
			t.Errorf("of a backlog they got %v", shares)
		}
	})
}

func TestAFilterThatWantsNothingHoldsNobodyUp(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		l.subscribe(1, broker.Subscription{Source: "q", Prefetch: 10, Filter: func(*broker.Delivery) bool { return false }})
		l.subscribe(2, broker.Subscription{Source: "q", Prefetch: 10})
		l.store("q", 0, 300, nil)
		wantBodies(t, l.take(2, 300), numbers(300, anyNumber)...)
	})
}

func TestAFilterObeysPauseAndOrder(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		ordered := policy.Change{Set: policy.Document{Queues: map[string]policy.Queue{"q": {Ordered: new(true)}}}}
		if _, err := l.caller.Policy().Change(t.Context(), ordered, false); err != nil {
			t.Fatal(err)
		}
		l.store("q", 0, 4, func(i int, m *message.Message) { m.Key = strconv.Itoa(i % 2) })
		pause := func(paused bool) {
			if err := l.caller.Queues().Pause(t.Context(), "q", paused); err != nil {
				t.Fatal(err)
			}
		}
		pause(true)
		l.subscribe(1, broker.Subscription{Source: "q", Prefetch: 10, Paced: true, Idle: 10, Filter: bodyIs(func(i int) bool { return i > 0 })})
		pause(true) // the picks are in the log before this
		l.awaitCounts("q", 4, 0)
		pause(false)
		l.awaitCounts("q", 3, 1)
		wantBodies(t, l.take(1, 2), 1, 3)
		l.awaitCounts("q", 2, 0)
	})
}

func TestASubscriptionOfItsOwnDropsWhatTheFilterDoesNotWant(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		rare := bodyIs(func(i int) bool { return i%1500 == 1499 })
		l.subscribe(1, broker.Subscription{Source: "a,t.*", Topic: true, Prefetch: 200, Filter: rare})
		l.subscribe(2, broker.Subscription{Source: "t.x", Topic: true, Durable: "own", Exclusive: true, Prefetch: 100, Filter: rare})
		l.subscribe(3, broker.Subscription{Source: "t.x", Topic: true, Durable: "shared", Prefetch: 10, Filter: rare})
		l.store("t.x", 0, 3000, toTopic)
		for id := range broker.ConsumerID(3) {
			wantBodies(t, l.take(id+1, 2), 1499, 2999)
		}
		l.awaitCounts("own@t.x", 0, 0)
		l.awaitCounts("shared@t.x", 2998, 0)
		l.expect("", func(r broker.Request) { l.Unsubscribe(r, "", "shared") })
		l.expect("not_found", func(r broker.Request) { l.Unsubscribe(r, "", "shared") })
		l.store("a", 4499, 1, toTopic)
		wantBodies(t, l.take(1, 1), 4499)
	})
}

func TestAMessageThatAnotherTookBeforeAFilterSawItIsNoDamage(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		b := openBrokers(t, 1)[0]
		l := linkTo(t, b)
		const many = 600 // more than a selection picks ahead
		l.subscribe(1, broker.Subscription{Source: "q", Filter: func(*broker.Delivery) bool { return true }})
		l.store("q", 0, many, nil)
		l.subscribe(2, broker.Subscription{Source: "q", Prefetch: 100})
		l.take(2, many)
		l.awaitCounts("q", 0, 0)
		l.stop(2)

		l.store("q", many, 1, nil)
		l.Settle(0, &broker.Settlement{Consumer: 1, Progress: &broker.Progress{Idle: 1}})
		wantBodies(t, l.take(1, 1), many)
		if got := b.Replica.Host().Integrity(); got.Condition != cluster.Sound {
			t.Errorf("the node is %+v", got)
		}
	})
}

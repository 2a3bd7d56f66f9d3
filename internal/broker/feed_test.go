package broker_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestABrowserShowsMatchesInOrderAtItsOwnPaceAndLeasesNothing(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		nodes := openBrokers(t, 3)
		linkTo(t, nodes[0]).store("q", 0, 3000, nil)
		l := linkTo(t, nodes[1])
		l.subscribe(1, broker.Subscription{Source: "q", Prefetch: 50, Browse: true, Filter: bodyIs(isEven)})
		l.expect("", func(r broker.Request) { l.Settle(r, &broker.Settlement{Consumer: 1}) })
		if len(l.unread) > 50 {
			t.Errorf("%d events came for a prefetch of 50", len(l.unread))
		}
		wantBodies(t, l.take(1, 1500), numbers(3000, isEven)...)
		l.subscribe(2, broker.Subscription{Source: "none", Prefetch: 50, Browse: true})
		for range 2 {
			if stopped := nextEvent[*broker.Stopped](l, nil); stopped.Cause != nil {
				t.Errorf("browser %d ended with %v", stopped.Consumer, stopped.Cause)
			}
		}
		l.awaitCounts("q", 3000, 0)
	})
}

func TestAPatternReadsEveryQueueItCoversNowAndLater(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		nodes := openBrokers(t, 3)
		producer, l := linkTo(t, nodes[0]), linkTo(t, nodes[1])
		producer.store("orders.eu", 0, 200, nil)
		producer.store("other", 0, 1, nil)
		l.subscribe(1, broker.Subscription{Source: "orders.*,extra", Prefetch: 20})
		producer.store("orders.us", 200, 200, nil)
		producer.store("extra", 400, 200, nil)
		got := l.take(1, 600)
		slices.SortStableFunc(got, func(a, b int) int { return a/200 - b/200 })
		wantBodies(t, got, numbers(600, anyNumber)...)
		l.awaitCounts("orders.us", 0, 0)

		if err := producer.caller.Queues().Delete(t.Context(), "orders.us"); err != nil {
			t.Fatal(err)
		}
		producer.store("orders.us", 0, 2, nil)
		d := l.receive(1)
		if d.Queue != "orders.us" {
			t.Errorf("the delivery came from %q", d.Queue)
		}
		l.expect("", func(r broker.Request) {
			l.Commit(r, &broker.Transaction{Acks: []broker.Ack{{Consumer: 1, Tag: d.Tag}}})
		})
		l.receive(1)
		l.stop(1)
		l.awaitCounts("orders.us", 1, 0)
		l.awaitCounts("other", 1, 0)
	})
}

func TestAPullFromSeveralQueuesTakesOneMatchAndKeepsNoOther(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		l.store("a", 1, 3, nil)
		l.store("b", 1, 3, nil)
		l.subscribe(1, broker.Subscription{Source: "a,b", Filter: bodyIs(isEven)})
		var from []string
		for range 2 {
			l.Settle(0, &broker.Settlement{Consumer: 1, Progress: &broker.Progress{Idle: 1}})
			d := l.receive(1)
			wantBodies(t, []int{bodyOf(d)}, 2)
			l.expect("", func(r broker.Request) {
				l.Settle(r, &broker.Settlement{Consumer: 1, UpTo: d.Tag, Progress: &broker.Progress{Taken: d.Tag}})
			})
			from = append(from, string(d.Queue))
			for _, name := range []string{"a", "b"} {
				ready := int64(3)
				if slices.Contains(from, name) {
					ready--
				}
				l.awaitCounts(name, ready, 0)
			}
		}
	})
}

func TestABrowserOfAPatternShowsDeadLettersOnlyIfItAsksForThem(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		l := linkTo(t, openBrokers(t, 1)[0])
		l.setPolicy(`queues: {"orders.us": {dead_letter: orders.failed}}`)
		for i, name := range []destination.Name{"orders.eu", "orders.eu.dead", "orders.failed", "ActiveMQ.DLQ"} {
			l.store(name, i, 1, nil)
		}
		for pattern, want := range map[destination.Name]int{">": 0, "orders.>": 0, "orders.*.dead": 1, "orders.failed": 2, "*.DLQ": 3} {
			l.subscribe(1, broker.Subscription{Source: pattern, Prefetch: 10, Browse: true})
			wantBodies(t, l.take(1, 1), want)
			nextEvent[*broker.Stopped](l, nil)
			testkit.Equal(t, "what else "+string(pattern)+" showed", len(l.unread), 0)
		}
	})
}

func TestABusyPatternThatOnlyAcksKeepsNothingFromAnIdleConsumer(t *testing.T) {
	for name, filter := range map[string]func(*broker.Delivery) bool{"plain": nil, "with a selector": bodyIs(anyNumber)} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				l := linkTo(t, openBrokers(t, 1)[0])
				l.subscribe(1, broker.Subscription{Source: "w.a,w.b", Prefetch: 1000, Idle: 1, Sticky: true, Filter: filter})
				l.store("w.a", 0, 1, nil)
				first := l.receive(1)
				l.subscribe(2, broker.Subscription{Source: "w.b", Prefetch: 1000, Idle: 1, Sticky: true})
				began := time.Now()
				for i := range 3 {
					l.store("w.b", i, 1, nil)
					d := l.receive(0)
					testkit.Equal(t, "the consumer", d.Consumer, 2)
					l.judge(d, broker.Done)
				}
				testkit.Equal(t, "the wait", time.Since(began), 0)

				l.stop(2)
				l.judge(first, broker.Done)
				l.store("w.b", 3, 1, nil)
				wantBodies(t, l.take(1, 1), 3)
			})
		})
	}
}

func TestOfWhatAPatternsConsumerDiesWithOnlyTheKillerSpendsAnAttempt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const queues, killer = 5, 3
		node := openBrokers(t, 1)[0]
		admin := linkTo(t, node)
		admin.setPolicy(`queues: {"w.*": {max_attempts: 1}}`)
		admin.store("w", 0, queues, spread("w"))
		first := linkTo(t, node)
		first.subscribe(1, broker.Subscription{Source: "w.*", Prefetch: 100})
		for range queues {
			first.receive(1)
		}
		first.Close()
		for i := range queues {
			admin.awaitCounts(fmt.Sprint("w.", i), 1, 0)
		}

		l := linkTo(t, node)
		l.subscribe(1, broker.Subscription{Source: "w.*", Prefetch: 100})
		for range queues {
			if d := l.receive(1); bodyOf(d) != killer {
				l.judge(d, broker.Done)
				continue
			}
			l.Close()
			l = linkTo(t, node)
			l.subscribe(1, broker.Subscription{Source: "w.*", Prefetch: 100})
		}
		admin.awaitCounts(fmt.Sprint("w.", killer, ".dead"), 1, 0)
	})
}

func TestAPatternsConsumerThatAcksInBatchesIsOnlySlowedBySuspects(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		node := openBrokers(t, 1)[0]
		linkTo(t, node).store("w", 0, 3, spread("w"))
		for _, least := range []time.Duration{0, 2 * time.Second} {
			l, began := linkTo(t, node), time.Now()
			l.subscribe(1, broker.Subscription{Source: "w.*", Prefetch: 100})
			for range 3 {
				l.receive(1)
			}
			testkit.Equal(t, "the wait", time.Since(began).Truncate(time.Second), least)
			l.Close()
		}
	})
}

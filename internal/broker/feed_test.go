package broker_test

import (
	"slices"
	"testing"

	"github.com/sluicemq/sluice/internal/broker"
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

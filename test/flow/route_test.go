package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestARouteForwardsOneStoredBodyToEachPlaceOnce(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		subscribe(f.On("audit.>"), "all")
		f.Set(`routes: {
			first:  {from: q, to: [ledger, hop, "topic://audit.a", "topic://audit.b"]},
			second: {from: hop, to: [ledger, fraud]}}`)
		fill(f.Via(1), 10, kib)
		awaitUsed(f, 10*kib, 0)
		for queue, want := range map[string]int64{"q": 0, "hop": 0, "ledger": 10, "fraud": 10, "all@audit.>": 10} {
			testkit.Equal(f, queue, f.On(queue).Info().Ready, want)
		}
		f.On("ledger").Drain(10)
		f.On("fraud").Drain(10)
		awaitUsed(f, 10*kib, 0)
		testkit.Equal(f, "its topic", f.On("audit.>").Take(10, client.Durable("all"))[0].Queue, "audit.a")
		awaitUsed(f, 0, 0)
	})
}

func TestAMessageThatNoWhereWantsStaysUnlessItIsToBeDropped(t *testing.T) {
	for settings, want := range map[string]string{"": "0 none", "keep: true": "5 0 none", "unmatched: drop": "", "keep: true, unmatched: drop": "5"} {
		t.Run(settings, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := clustertest.OneNode(t)
				f.Set(`routes: {r: {from: q, to: paid, where: "amount > 0", ` + settings + `}}`)
				f.Publish("5", client.Header("amount", "5"))
				f.Publish("0", client.Header("amount", "0"))
				f.Publish("none")
				f.On("paid").AwaitHolding(holding{Ready: 1})
				left := len(strings.Fields(want))
				if f.AwaitHolding(holding{Ready: int64(left)}); left > 0 {
					testkit.Equal(f, "with "+settings, bodies(f.Take(left)...), want)
				}
			})
		})
	}
}

func TestAFullTargetHoldsBackTheWholePublishAndANewRouteThenDecides(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Set(`{queues: {small: {store_limit: 1KiB}}, routes: {r: {from: q, to: [large, small], where: "a = 1"}}}`)
		fill(f.On("small"), 1, kib)
		f.Refused(try(f, 100, client.Header("a", "1"), client.FailWhenFull()), "queue_full", "small")
		confirm := f.Begin([]byte("waits"), client.Header("a", "1"))
		f.BlockedBy("queue_full", "small")
		f.On("large").AwaitHolding(holding{})

		f.Set(`routes: {r: {from: q, to: [other], where: "a < 2"}}`)
		f.On("small").Purge()
		f.Confirmed(confirm)
		testkit.Equal(f, "the message", bodies(f.On("other").Take(1)...), "waits")
	})
}

func TestARouteHasItsTargetsKeysAndQuotasAndTakesSchedules(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Set(`{quotas: {once: {rate: 2/h, per: key}}, queues: {"to.*": {key_header: shop, publish_quota: once}},
			routes: {r: {from: q, to: [to.a, to.b], where: "shop IS NOT NULL"}},
			schedules: {s: {every: 1m, queue: q, headers: {shop: timed}}}}`)
		f.Publish("1", client.Header("shop", "7"))
		f.Publish("2", client.Header("shop", "7"))
		f.Refused(try(f, 100, client.Header("shop", "7"), client.FailWhenFull()), "quota_exceeded", "once")
		var keys []string
		for _, m := range f.On("to.b").Take(3) {
			keys = append(keys, m.Key)
		}
		testkit.Equal(f, "the keys", strings.Join(keys, " "), "7 7 timed")
	})
}

func TestAVirtualTopicFeedsEveryQueueThatIsNamedForIt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t).On("Orders.eu")
		queues, messages := clustertest.Size(100, 1000, 10_000), 50
		f.PublishEach(queues, func(i int) *client.Confirm { return f.On(fmt.Sprint("Sub.", i, ".Orders.eu")).Begin([]byte("first")) })
		f.Set(`routes: {v: {from: "topic://Orders.>", to: ["queue://Sub.*.{topic}", "queue://{topic}.copy"]}}`)
		for _, later := range []string{"Orders.eu.copy", "Sub.0.Orders.us"} {
			f.On(later).Publish("first")
		}
		subscribe(f, "plain")
		f.Number(messages, client.Topic())
		for queue, want := range map[string]int{"Sub.0.Orders.us": 1, "Orders.eu.copy": 1 + messages, "Sub.99.Orders.eu": 1 + messages, "plain@Orders.eu": messages} {
			f.On(queue).AwaitHolding(holding{Ready: int64(want)})
		}
		for i, m := range f.On("Sub.7.Orders.eu").Take(1 + messages)[1:] {
			testkit.Equal(f, "a body", string(m.Body), strconv.Itoa(i))
		}
	})
}

func TestAWildcardOfAVirtualTopicGetsEachMessageOnceThoughItWasAway(t *testing.T) {
	for prefix, routes := range map[string]string{"Consumer": "{}", "Sub": `{v: {from: "topic://VirtualTopic.>", to: "Sub.*.{topic}"}}`} {
		t.Run(prefix, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := clustertest.OneNode(t)
				f.Set("routes: " + routes)
				wildcard := f.On(prefix + ".a.VirtualTopic.builds.>")
				f.On(prefix + ".a.VirtualTopic.builds.old").Consume(clustertest.Ack)()
				wildcard.Consume(clustertest.Ack)()
				for _, topic := range []string{"builds.new", "builds.old", "tests.new"} {
					f.On("VirtualTopic."+topic).Publish(topic, client.Topic())
				}
				got := strings.Fields(bodies(wildcard.Take(2)...))
				testkit.Equal(f, "the messages", strings.Join(slices.Sorted(slices.Values(got)), " "), "builds.new builds.old")
				awaitUsed(f, 0, 0)
			})
		})
	}
}

func TestAWildcardOfAVirtualTopicHasTheSettingsOfItsQueues(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Set(`queues: {"Consumer.a.>": {max_attempts: 1, dead_letter: "DLQ.{queue}"}}`)
		f.On("Consumer.a.VirtualTopic.>").Consume(func(context.Context, *client.Message) error { return errors.New("down") })
		f.On("VirtualTopic.x").Publish("fails", client.Topic())
		f.On("DLQ.Consumer.a").AwaitHolding(holding{Ready: 1})
	})
}

func TestTheTopicsSectionKeepsAQueuesLimitOffATopic(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Set(`{queues: {">": {store_limit: 1KiB, when_full: fail}}, topics: {">": {store_limit: 0}}}`)
		subscribe(f, "away")
		fill(f, 10, kib, client.Topic())
		fill(f, 1, kib)
		f.Refused(try(f, kib), "queue_full", "q")
	})
}

func TestWithoutPrioritiesAQueueIsFirstInFirstOutAndMessagesKeepTheirOwn(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Set(`{queues: {fifo: {priorities: false}}, routes: {r: {from: q, to: [fifo, ranked]}}}`)
		for _, priority := range []int{4, 0, 9, 5} {
			f.Publish(strconv.Itoa(priority), client.Priority(priority), client.Key("group"))
		}
		got := f.On("fifo").Take(4)
		testkit.Equal(f, "in order", bodies(got...), "4 0 9 5")
		testkit.Equal(f, "the priority", got[2].Priority, 9)
		testkit.Equal(f, "by priority", bodies(f.On("ranked").Take(4)...), "9 5 4 0")
	})
}

func TestATopicsMessageExpiresIntoEachDeadLetterQueueOnce(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Set(`topics: {q: {dead_letter: shared}}`)
		subscriptions, messages := clustertest.Size(20, 100, 500), clustertest.Size(100, 100, 1000)
		for i := range subscriptions {
			subscribe(f, fmt.Sprint("s", i))
		}
		subscribe(f.On("*"), "own")
		f.Number(messages, client.Topic(), client.TTL(time.Second))
		time.Sleep(time.Minute)
		for _, queue := range []string{"shared", "own.dead"} {
			f.On(queue).AwaitHolding(holding{Ready: int64(messages)})
			f.On(queue).Drain(messages)
		}
		awaitUsed(f, 0, 0)
	})
}

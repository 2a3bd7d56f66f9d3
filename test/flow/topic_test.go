package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
	"github.com/sluicemq/sluice/transport/wire"
)

// subscribe creates a durable subscription and leaves it.
func subscribe(f fixture, durable string) { f.Consume(clustertest.Ack, client.Durable(durable))() }

// subscribers lists the non-durable subscriptions to the fixture's topic.
func subscribers(f fixture) []admin.QueueInfo {
	return slices.DeleteFunc(clustertest.Get[[]admin.QueueInfo](f, "/v1/queues"), func(q admin.QueueInfo) bool {
		return q.Kind != "subscriber" || q.Topic != f.Queue
	})
}

func TestATopicStoresABodyOnceUntilItsLastSubscriptionIsDone(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		fill(f, 1, kib, client.Topic())
		awaitUsed(f, 0, 0)

		for _, name := range []string{"a", "b", "c"} {
			subscribe(f, name)
		}
		fill(f, 10, kib, client.Topic())
		awaitUsed(f, 10*kib, 0)
		f.Take(10, client.Durable("a"))
		f.Must(f.Client.Unsubscribe(f.Ctx, f.Queue, "b"))
		awaitUsed(f, 10*kib, 0)
		f.Take(10, client.Durable("c"))
		awaitUsed(f, 0, 0)
	})
}

func TestSubscriptionsGetWhatTheirPatternsMatch(t *testing.T) {
	f := clustertest.OnSockets(t)
	want := map[string][]string{
		".eu.paid": {".eu.paid"},
		".*.paid":  {".eu.paid", ".us.paid"},
		".eu.>":    {".eu.paid", ".eu.paid.late"},
	}
	inboxes := map[string]<-chan *client.Message{}
	for pattern := range want {
		inboxes[pattern] = f.Via(len(inboxes)).At(pattern).Inbox(client.Topic())
	}
	f.At(".eu.paid").Publish("to a queue of the same name")
	for _, topic := range []string{".eu", ".eu.paid", ".us.paid", ".us.sent", ".eu.paid.late"} {
		f.At(topic).Publish(topic, client.Topic())
	}
	f.At(".eu.paid").Publish("last", client.Topic())
	for pattern, topics := range want {
		for _, body := range append(topics, "last") {
			testkit.Equal(f, "for "+pattern, bodies(testkit.Receive(f, inboxes[pattern])), body)
		}
	}
}

func TestConsumersShareADurableSubscription(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		first, second := f.Via(1).Inbox(client.Durable("team")), f.Via(2).Inbox(client.Durable("team"))
		f.Number(2, client.Topic())
		if a, b := testkit.Receive(f, first), testkit.Receive(f, second); a.ID == b.ID {
			t.Errorf("both got message %d", a.ID)
		}
	})
}

func TestANonDurableSubscriptionEndsWithItsConnection(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		p := dialPeer(f, f.Cluster.Addr())
		p.subscribe(wire.Consume{From: f.Queue, Topic: true, Prefetch: 1})
		fill(f, 5, kib, client.Topic())
		awaitUsed(f, 5*kib, 0)
		p.conn.Close()
		awaitUsed(f, 0, 0)
		testkit.Equal(f, "queues left", len(clustertest.Get[[]admin.QueueInfo](f, "/v1/queues")), 0)
	})
}

func TestASlowSubscriberLosesItsOldestUnsentMessagesAndSlowsNobody(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		f.Configure(`memory_limit: 10KiB`)
		subscribe(f, "complete")
		slow := dialPeer(f, f.Cluster.Addrs()[1])
		slow.subscribe(wire.Consume{From: f.Queue, Topic: true, Prefetch: 2})
		publish := func(i int) *client.Confirm {
			body := charged(kib)
			body[0] = byte(i)
			return f.Begin(body, client.Topic())
		}
		f.PublishEach(2, publish)
		sent := []wire.Deliver{slow.delivery(), slow.delivery()}
		f.PublishEach(98, func(i int) *client.Confirm { return publish(2 + i) })
		testkit.Equal(f, "dropped", subscribers(f)[0].Dropped, 90)

		slow.ack(sent[0].Tag)
		slow.ack(sent[1].Tag)
		for want := range byte(8) {
			d := slow.delivery()
			testkit.Equal(f, "the next message", d.Body[0], 92+want)
			slow.ack(d.Tag)
		}
		f.Take(100, client.Durable("complete"))
	})
}

func TestAStalledSubscriberCannotFillTheStore(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.Policy(`usage: {store: 40KiB}`))
		f.Consume(f.Stall, client.Topic())
		fill(f, 200, kib, client.Topic())
		awaitUsed(f, 10*kib, 0)
		testkit.Equal(f, "dropped", subscribers(f)[0].Dropped, 190)
	})
}

func TestAFullDurableSubscriptionBlocksItsTopic(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`store_limit: 2KiB`)
		subscribe(f, "audit")
		fill(f, 2, kib, client.Topic())
		waiting := f.Begin(charged(kib), client.Topic())
		f.BlockedBy("queue_full", "audit@"+f.Queue)
		f.Take(1, client.Durable("audit"))
		f.Confirmed(waiting)
	})
}

func TestATopicThatOwesTooManyCopiesHoldsItsProducersAndSaysSo(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const subscriptions, messages = 200, 1000
		f := clustertest.OneNode(t)
		f.Set(`usage: {metadata: 32MiB}`) // which holds all the copies, and lets a topic owe 32,768
		for i := range subscriptions {
			subscribe(f, fmt.Sprint("s", i))
		}
		last := f.On(fmt.Sprintf("s%d@%s", subscriptions-1, f.Queue))

		var confirms []*client.Confirm
		for range messages {
			confirms = append(confirms, f.Begin(nil, client.Topic(), client.FailWhenFull()))
		}
		var stored int64
		for _, confirm := range confirms {
			if _, err := confirm.Wait(f.Ctx); err != nil {
				f.Refused(err, "queue_full", "@"+f.Queue)
			} else {
				stored++
			}
		}
		findings := clustertest.Get[explain.Report](f, "/v1/queues/"+last.Queue+"/explain").Findings
		if first := findings[0]; first.Cause != explain.ProducersBlocked || !strings.Contains(first.Advice, "delete the subscriptions") {
			t.Errorf("after %d of %d messages were stored, explain finds %+v", stored, messages, findings)
		}
		last.AwaitHolding(holding{Ready: stored})

		fill(f, messages, 100, client.Topic())
		f.BlockedBy("queue_full", "@"+f.Queue)
		last.AwaitHolding(holding{Ready: stored + messages})
	})
}

func TestARedrivenTopicMessageReturnsOnlyToTheSubscriptionThatFailedIt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`dead_letter: QUEUE.dead`)
		subscribe(f, "healthy")
		stop := f.Consume(func(context.Context, *client.Message) error {
			return client.Hopeless(errors.New("broken"))
		}, client.Durable("broken"))
		f.Publish("0", client.Topic())
		f.At(".dead").AwaitHolding(holding{Ready: 1})
		stop()

		f.At(".dead").Manage("POST", "/redrive")
		f.Publish("1", client.Topic())
		for _, name := range []string{"healthy", "broken"} {
			testkit.Equal(f, name, bodies(f.Take(2, client.Durable(name))...), "0 1")
		}
	})
}

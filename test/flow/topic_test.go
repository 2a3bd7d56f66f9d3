package flow

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/sluicetest"
	"github.com/sluicemq/sluice/transport/wire"
)

// subscribe creates a durable subscription and leaves it.
func (f fixture) subscribe(durable string) { f.consume(ack, client.Durable(durable))() }

// subscribers lists the non-durable subscriptions to the fixture's topic.
func (f fixture) subscribers() []admin.QueueInfo {
	return slices.DeleteFunc(get[[]admin.QueueInfo](f, "/v1/queues"), func(q admin.QueueInfo) bool {
		return q.Kind != "subscriber" || q.Topic != f.queue
	})
}

func TestATopicStoresABodyOnceUntilItsLastSubscriptionIsDone(t *testing.T) {
	f := onOwn(t, sluicetest.Nodes(1))
	f.fill(1, kib, client.Topic())
	f.untilUsed(0, 0)

	for _, name := range []string{"a", "b", "c"} {
		f.subscribe(name)
	}
	f.fill(10, kib, client.Topic())
	f.untilUsed(10*kib, 0)
	f.take(10, client.Durable("a"))
	f.ok(f.client.Unsubscribe(f.ctx, f.queue, "b"))
	f.untilUsed(10*kib, 0)
	f.take(10, client.Durable("c"))
	f.untilUsed(0, 0)
}

func TestSubscriptionsGetWhatTheirPatternsMatch(t *testing.T) {
	f := onShared(t, "")
	want := map[string][]string{
		".eu.paid": {".eu.paid"},
		".*.paid":  {".eu.paid", ".us.paid"},
		".eu.>":    {".eu.paid", ".eu.paid.late"},
	}
	inboxes := map[string]<-chan *client.Message{}
	for pattern := range want {
		inboxes[pattern] = f.via(len(inboxes)).at(pattern).inbox(client.Topic())
	}
	f.at(".eu.paid").publish("to a queue of the same name")
	for _, topic := range []string{".eu", ".eu.paid", ".us.paid", ".us.sent", ".eu.paid.late"} {
		f.at(topic).publish(topic, client.Topic())
	}
	f.at(".eu.paid").publish("last", client.Topic())
	for pattern, topics := range want {
		for _, body := range append(topics, "last") {
			equal(f, "for "+pattern, bodies(receive(f, inboxes[pattern])), body)
		}
	}
}

func TestConsumersShareADurableSubscription(t *testing.T) {
	f := onShared(t, "")
	first, second := f.via(1).inbox(client.Durable("team")), f.via(2).inbox(client.Durable("team"))
	f.number(2, client.Topic())
	if a, b := receive(f, first), receive(f, second); a.ID == b.ID {
		t.Errorf("both got message %d", a.ID)
	}
}

func TestANonDurableSubscriptionEndsWithItsConnection(t *testing.T) {
	f := onOwn(t, sluicetest.Nodes(1))
	p := f.peer(f.cluster.Addr())
	p.subscribe(wire.Consume{From: f.queue, Topic: true, Prefetch: 1})
	f.fill(5, kib, client.Topic())
	f.untilUsed(5*kib, 0)
	p.conn.Close()
	f.untilUsed(0, 0)
	equal(f, "queues left", len(get[[]admin.QueueInfo](f, "/v1/queues")), 0)
}

func TestASlowSubscriberLosesItsOldestUnsentMessagesAndSlowsNobody(t *testing.T) {
	f := onShared(t, `memory_limit: 10KiB`)
	f.subscribe("complete")
	slow := f.peer(f.cluster.Addrs()[1])
	slow.subscribe(wire.Consume{From: f.queue, Topic: true, Prefetch: 2})
	publish := func(i int) *client.Confirm {
		body := charged(kib)
		body[0] = byte(i)
		return f.begin(body, client.Topic())
	}
	f.publishEach(2, publish)
	sent := []wire.Deliver{slow.delivery(), slow.delivery()}
	f.publishEach(98, func(i int) *client.Confirm { return publish(2 + i) })
	equal(f, "dropped", f.subscribers()[0].Dropped, 90)

	slow.ack(sent[0].Tag)
	slow.ack(sent[1].Tag)
	for want := range byte(8) {
		d := slow.delivery()
		equal(f, "the next message", d.Body[0], 92+want)
		slow.ack(d.Tag)
	}
	f.take(100, client.Durable("complete"))
}

func TestAStalledSubscriberCannotFillTheStore(t *testing.T) {
	f := onOwn(t, sluicetest.Nodes(1), sluicetest.Policy(`usage: {store: 40KiB}`))
	f.consume(f.stall, client.Topic())
	f.fill(200, kib, client.Topic())
	f.untilUsed(10*kib, 0)
	equal(f, "dropped", f.subscribers()[0].Dropped, 190)
}

func TestAFullDurableSubscriptionBlocksItsTopic(t *testing.T) {
	f := onShared(t, `store_limit: 2KiB`)
	f.subscribe("audit")
	f.fill(2, kib, client.Topic())
	waiting := f.begin(charged(kib), client.Topic())
	f.blockedBy("queue_full", "audit@"+f.queue)
	f.take(1, client.Durable("audit"))
	f.confirmed(waiting)
}

func TestARedrivenTopicMessageReturnsOnlyToTheSubscriptionThatFailedIt(t *testing.T) {
	f := onShared(t, `dead_letter: QUEUE.dead`)
	f.subscribe("healthy")
	stop := f.consume(func(context.Context, *client.Message) error {
		return client.Hopeless(errors.New("broken"))
	}, client.Durable("broken"))
	f.publish("0", client.Topic())
	f.at(".dead").untilHolding(holding{ready: 1})
	stop()

	f.at(".dead").manage("POST", "/redrive")
	f.publish("1", client.Topic())
	for _, name := range []string{"healthy", "broken"} {
		equal(f, name, bodies(f.take(2, client.Durable(name))...), "0 1")
	}
}

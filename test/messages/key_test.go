package messages

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestAPausedKeyWaitsAndHoldsUpNoOther(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Publish("gone", client.Key("a"))
		f.Manage(http.MethodPost, "/pause?key=a")
		f.Purge()
		first := f.Publish("a1", client.Key("a"))
		f.Publish("a2", client.Key("a"))
		f.Publish("b1", client.Key("b"))
		f.Cluster.Restart()
		f.Publish("b2", client.Key("b"))
		testkit.Equal(f, "the others", f.take(2), "b1 b2")
		testkit.Equal(f, "why it waits", f.where(first), "q ready key_paused no_consumers")
		key := clustertest.Get[admin.KeyInfo](f.Fixture, f.path("/keys", "key", "a"))
		testkit.Equal(f, "the key", fmt.Sprint(key.Paused, key.Ready, f.Info().PausedKeys), "true 2 [a]")
		f.Manage(http.MethodPost, "/resume?key=a")
		testkit.Equal(f, "once resumed", f.take(2), "a1 a2")
	})
}

func TestAKeyLimitCountsEveryStateAndRefusesOnlyItsKey(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		body, merchant := strings.Repeat("x", 1000), client.Header("merchant", "big")
		f.Configure(`key_header: merchant`)
		f.Publish(body, merchant)
		held := testkit.Receive(f, f.Inbox(client.ManualAck(), client.Prefetch(0)))
		testkit.Equal(f, "its key", held.Key, "big")
		f.Manage(http.MethodPost, "/pause")
		f.Publish(body, merchant, client.Delay(time.Hour))
		f.Publish(body, merchant)

		f.Configure(`key_limit: 4000B`)
		_, err := f.Client.Publish(f.Ctx, f.Queue, []byte(body), merchant)
		f.Refused(err, "queue_full", "q")
		f.Publish(body, client.Header("merchant", "small"))
		f.Publish(body, merchant, client.Key("own"))
		f.Number(100)
		f.Confirmed(held.Ack())
		f.Publish(body, merchant)
	})
}

func TestAKeyLimitHoldsInAQueueThatATopicFeeds(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		fed, topic := f.on("Consumer.a.VirtualTopic.t"), f.on("VirtualTopic.t")
		fed.Configure(`key_limit: 100B`)
		fed.Consume(clustertest.Ack)()
		topic.Publish("1", client.Topic(), client.Key("a"))
		_, err := f.Client.Publish(f.Ctx, topic.Queue, nil, client.Topic(), client.Key("a"))
		f.Refused(err, "queue_full", fed.Queue)
		topic.Publish("2", client.Topic(), client.Key("b"))
	})
}

func TestAnOrderedKeyGoesOnOnceItsRetryIsPurgedOrResumed(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Configure(`ordered: true, backoff: 1h`)
		f.Number(2, client.Key("k"))
		inbox := f.Inbox(client.ManualAck())
		first := testkit.Receive(f, inbox)
		f.Confirmed(first.Nack(errors.New("poison")))
		f.change(counts{done: 1}, "purge", "id", id(first.ID))
		f.Confirmed(testkit.Receive(f, inbox).Nack(errors.New("down")))
		f.Manage(http.MethodPost, "/resume?key=k")
		again := testkit.Receive(f, inbox)
		testkit.Equal(f, "the body and attempt", fmt.Sprint(string(again.Body), " ", again.Attempt), "1 2")
	})
}

func TestAnOrderedKeyGoesOnOnceItsRetryExpires(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Configure(`ordered: true, backoff: 1h`)
		f.Publish("brief", client.Key("k"), client.TTL(3*time.Second))
		next := f.Publish("next", client.Key("k"))
		inbox := f.Inbox(client.ManualAck())
		f.Confirmed(testkit.Receive(f, inbox).Nack(errors.New("down")))
		time.Sleep(4 * time.Second)
		testkit.Equal(f, "the next message", f.where(next), "q unacked held")
	})
}

func TestAKeyThatItsHandlerPutOffWaitsThoughThatMessageIsPurged(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Configure(`ordered: true`)
		first, next := f.Publish("first", client.Key("k")), f.Publish("next", client.Key("k"))
		f.Consume(func(context.Context, *client.Message) error { return client.SnoozeKey(time.Hour) })
		time.Sleep(time.Second)
		f.change(counts{done: 1}, "purge", "id", id(first))
		testkit.Equal(f, "the next message", f.where(next), "q ready key_postponed")
	})
}

func TestAKeyTellsOfItsRetriesAndDeadLettersElsewhere(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Configure(`retry_queue: q.retry, backoff: 1h`)
		f.Number(2, client.Key("k"))
		inbox := f.Inbox(client.ManualAck())
		f.Confirmed(testkit.Receive(f, inbox).Nack(errors.New("down")))
		f.Confirmed(testkit.Receive(f, inbox).Nack(client.Hopeless(errors.New("poison"))))
		key := clustertest.Get[admin.KeyInfo](f.Fixture, f.path("/keys", "key", "k"))
		testkit.Equal(f, "its other queues", fmt.Sprint(key.Elsewhere), "[{q.retry 1 true} {q.dead 1 false}]")
	})
}

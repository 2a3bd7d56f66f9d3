package neighbour

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

func BenchmarkNeighbour(b *testing.B) {
	for _, row := range []row{
		{name: "nothing", run: func(*rig) {}},
		{name: "dead-consumer", run: deadConsumer},
		{name: "far-refill", run: farRefill},
		{name: "wide-topic", run: wideTopic(publishApart)},
		{name: "wide-transaction", run: wideTopic(publishTogether)},
		{name: "quota-keys", run: quotaKeys, disk: 200 * mib},
		{name: "dedup-ids", run: dedupIDs},
		{name: "unique-keys", run: uniqueKeys},
		{name: "stalled-http", run: stalledFrames(announceRequest), large: true},
		{name: "stalled-native", run: stalledFrames(announceFrame), large: true},
		{name: "quota-set", run: quotaSet},
		{name: "many-topics", run: manyTopics},
		{name: "shared-quota", run: sharedQuota},
		{name: "subscribers-leave", run: subscribersLeave},
		{name: "wildcard-dead-letters", run: wildcardDeadLetters},
		{name: "busy-wildcard", run: busyWildcard},
		{name: "long-name", run: longName},
		{name: "selector-purge", run: selectorPurge},
	} {
		b.Run(row.name, row.measure)
	}
}

type object = map[string]any

// counting is a handler that adds to count.
func counting(count *atomic.Int64) client.Handler {
	return func(context.Context, *client.Message) error {
		count.Add(1)
		return nil
	}
}

func (r *rig) awaitCount(count *atomic.Int64, want int) {
	r.b.Helper()
	r.await(func() error {
		if got := count.Load(); got < int64(want) {
			return fmt.Errorf("%d of %d messages have come", got, want)
		}
		return nil
	})
}

// longKey is 1,000 bytes, and keys come in no order.
func longKey(i int) string {
	return fmt.Sprintf("%08x%0992d", rand.New(rand.NewPCG(uint64(i), 0)).Uint32(), i)
}

func deadConsumer(r *rig) {
	r.inProportion(scaled(300_000), func(queue string, messages int) func() int {
		r.publish(r.dial(2), messages, to(queue))
		var held atomic.Int64
		c, kill := r.mortal(2)
		r.consume(c, queue, counting(&held), client.ManualAck())
		r.awaitCount(&held, messages)
		return func() int {
			kill()
			r.awaitHolding(queue, holding{Ready: messages})
			return messages
		}
	})
}

func farRefill(r *rig) {
	r.Sluice("quota", "set", "far", "--rate", "10/d", "--burst", "1MiB", "--cost", "bytes", "--per", "key")
	r.Sluice("queue", "set", "jobs", "--delivery-quota", "far")
	c := r.dial(2)
	for range 2 {
		_, err := c.Publish(r.ctx, "jobs", make([]byte, 1_000_000), client.Key("a"))
		r.must(err)
	}
	var delivered atomic.Int64
	r.consume(c, "jobs", counting(&delivered))
	r.awaitCount(&delivered, 1)
	time.Sleep(time.Second)
	r.awaitHolding("jobs", holding{Ready: 1})
	_, err := c.TryAcquire(r.ctx, "far", 1_000_000, client.QuotaKey("a"))
	if refused, ok := errors.AsType[*client.Error](err); !ok || refused.RetryAfter < 100*365*24*time.Hour { // the most that a frame can say
		r.b.Errorf("a megabyte more is answered: %v", err)
	}
}

func wideTopic(publish func(r *rig, c *client.Client, messages int)) func(*rig) {
	return func(r *rig) {
		c, subscriptions, messages := r.dial(2), scaled(5000), 10_000
		name := func(i int) string { return fmt.Sprintf("reader%04d", i) }
		r.each(subscriptions, func(i int) error { return r.subscribeIdly(c, "news", name(i)) })
		publish(r, c, messages)
		r.awaitQueues("@news", subscriptions, messages)
		// Those counts hold from the confirm. The fan-out is over when the last by name has had every message.
		r.must(c.Consume(r.ctx, "news", ack, client.Durable(name(subscriptions-1)), client.MaxMessages(messages)))
		r.awaitDiskWithinMeters()
	}
}

// subscribeIdly leaves a durable subscription with no consumer.
func (r *rig) subscribeIdly(c *client.Client, topic, name string) error {
	ctx, leave := context.WithCancel(r.ctx)
	defer leave()
	return c.Consume(ctx, topic, ack, client.Durable(name), client.OnReady(leave))
}

func publishApart(r *rig, c *client.Client, messages int) {
	r.publish(c, messages, to("news", client.Topic()))
}

func publishTogether(r *rig, c *client.Client, messages int) {
	tx := c.Begin()
	for range messages {
		tx.Publish("news", []byte("x"), client.Topic())
	}
	r.must(tx.Commit(r.ctx))
}

// quotaKeys is never shrunk, as fewer keys would fit.
func quotaKeys(r *rig) {
	r.Sluice("quota", "set", "api", "--rate", "2/d", "--per", "key")
	c := r.dial(2)
	acquire := func(i int) error {
		_, err := c.TryAcquire(r.ctx, "api", 1, client.QuotaKey(longKey(i)))
		return err
	}
	var refusals atomic.Int64
	r.each(55_000, func(i int) error {
		err := acquire(i)
		if refused, ok := errors.AsType[*client.Error](err); ok && refused.Code == "metadata_full" {
			refusals.Add(1)
			return nil
		}
		return err
	})
	if refusals.Load() == 0 {
		r.b.Error("no key was refused")
	}
	r.must(acquire(0))
	testkit.ErrorIs(r.b, acquire(0), client.ErrQuotaExceeded)
	r.awaitDiskWithinMeters()
}

func dedupIDs(r *rig) {
	ids := scaled(200_000)
	r.set(object{"usage": object{"store": "20MiB"}, "queues": object{"jobs": object{"dedup_window": "20s"}}})
	r.consume(r.dial(2), "jobs", ack)
	r.publish(r.dial(2), ids, func(i int) (string, []client.PublishOption) {
		return "jobs", []client.PublishOption{client.DedupID(longKey(i))}
	})
	if used := r.usage().Metadata.Used; used < int64(ids)*100 {
		r.b.Errorf("the ids are metered at %d bytes", used)
	}
	r.awaitDiskWithinMeters()
	r.awaitMetadataWithin(mib)
	r.awaitDiskWithinMeters()
}

func uniqueKeys(r *rig) {
	messages := scaled(400_000)
	r.publish(r.dial(2), messages, func(i int) (string, []client.PublishOption) {
		return "jobs", []client.PublishOption{client.Key(strconv.Itoa(i)), client.TTL(30 * 24 * time.Hour)}
	})
	r.must(r.dial(2).Consume(r.ctx, "jobs", ack, client.MaxMessages(messages), client.Concurrency(8)))
	r.awaitHolding("jobs", holding{})
	r.awaitMetadataWithin(mib)
	r.awaitDiskWithinMeters()
}

func quotaSet(r *rig) {
	queues, patterns := scaled(50_000)-1, scaled(1000) // the neighbour's is the last that fits
	entries := object{}
	for i := range patterns {
		entries[fmt.Sprintf("q.%d.>", i)] = object{"delivery_quota": []string{"api"}}
	}
	r.set(object{"quotas": object{"api": object{"rate": "100/s"}}, "queues": entries})
	name := func(i int) string { return fmt.Sprintf("q.%d.%d", i%patterns, i) }
	c := r.dial(2)
	r.each(queues, func(i int) error {
		_, err := c.Publish(r.ctx, name(i), []byte("x"))
		return err
	})
	r.Sluice("quota", "set", "api", "--rate", "1/d", "--burst", "1")
	var delivered atomic.Int64
	r.consume(c, name(0), counting(&delivered))
	r.consume(c, name(queues-1), counting(&delivered))
	r.awaitCount(&delivered, 1)
	time.Sleep(time.Second)
	testkit.Equal(r.b, "the deliveries under the new rate", delivered.Load(), 1)
}

func manyTopics(r *rig) {
	c := r.dial(2)
	r.inProportion(scaled(10_000), func(name string, topics int) func() int {
		topic := func(i int) string { return name + "." + strconv.Itoa(i) }
		return func() int {
			r.each(topics, func(i int) error {
				err := r.subscribeIdly(c, topic(i), "reader")
				if err == nil {
					_, err = c.Publish(r.ctx, topic(i), []byte("x"), client.Topic())
				}
				return err
			})
			r.awaitQueues("@"+name+".", topics, 1)
			return topics
		}
	})
}

// sharedQuota times 300 deliveries, for which every queue is waiting.
func sharedQuota(r *rig) {
	r.inProportion(scaled(10_000), func(name string, queues int) func() int {
		r.set(object{
			"quotas": object{name: object{"rate": "1/d", "burst": 1}},
			"queues": object{name + ".>": object{"delivery_quota": []string{name}}},
		})
		clients := make([]*client.Client, queues/consumersPerClient+1)
		for i := range clients {
			clients[i] = r.dial(i)
		}
		const deliveries = 300
		var delivered atomic.Int64
		queue := func(i int) string { return name + "." + strconv.Itoa(i%queues) }
		r.each(queues+deliveries, func(i int) error {
			_, err := clients[0].Publish(r.ctx, queue(i), []byte("x"))
			return err
		})
		r.each(queues, func(i int) error { return r.subscribe(clients[i%len(clients)], queue(i), counting(&delivered)) })
		return func() int {
			r.set(object{"quotas": object{name: object{"rate": "100/s"}}})
			r.awaitCount(&delivered, deliveries)
			r.set(object{"quotas": object{name: object{"rate": "1/d"}}})
			return int(delivered.Load())
		}
	})
}

func subscribersLeave(r *rig) {
	r.inProportion(scaled(40_000), func(topic string, subscribers int) func() int {
		clients := make([]*client.Client, subscribers/consumersPerClient+1)
		kills := make([]func(), len(clients))
		for i := range clients {
			clients[i], kills[i] = r.mortal(i)
		}
		r.each(subscribers, func(i int) error { return r.subscribe(clients[i%len(clients)], topic, ack, client.Topic()) })
		return func() int {
			for _, kill := range kills {
				kill()
			}
			r.awaitMetadataWithin(64 * kib) // which costs the nodes less than a list of what is left
			r.awaitQueues("@"+topic, 0, 0)
			return subscribers
		}
	})
}

func longName(r *rig) {
	c, queue := r.dial(2), strings.Repeat("q", 255)
	r.publish(c, 1, to(queue))
	r.consume(c, queue, func(context.Context, *client.Message) error { return client.Hopeless(errors.New("no")) })
	var dead atomic.Int64
	r.consume(c, queue+".dead", counting(&dead))
	r.awaitCount(&dead, 1)
}

func selectorPurge(r *rig) {
	messages, c := scaled(400_000), r.dial(2)
	r.publish(c, messages, func(i int) (string, []client.PublishOption) {
		return "jobs", []client.PublishOption{client.Key(strconv.Itoa(i % 2000)), client.Header("n", strconv.Itoa(i))}
	})
	_, err := c.Purge(r.ctx, "jobs", client.Filter{Where: fmt.Sprint("n >= ", messages/2)})
	r.must(err)
	r.awaitHolding("jobs", holding{Ready: messages / 2})
}

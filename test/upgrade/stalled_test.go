//go:build upgrade

package upgrade

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestAClusterWedgedByADeadConsumerServesAgain(t *testing.T) {
	t.Parallel()
	w, messages := startWedge(t), size(40_000, 300_000)
	producer := w.dial()
	for range messages {
		_, err := producer.PublishAsync(t.Context(), "jobs", []byte("job"))
		testkit.Must(t, err)
	}
	testkit.Must(t, producer.Flush(t.Context()))

	relay := w.Nodes[0].Relay()
	consumer, err := client.Dial(t.Context(), relay.Addr(), client.NoDiscovery(), client.GiveUpAfter(time.Second))
	testkit.Must(t, err)
	defer consumer.Close()
	var held atomic.Int64
	go func() { // it ends with an error, as it is meant to
		_ = consumer.Consume(t.Context(), "jobs", func(context.Context, *client.Message) error {
			held.Add(1)
			return nil
		}, client.ManualAck())
	}()
	testkit.AwaitEqual(t, "the messages held", int64(messages), held.Load)
	relay.Refuse()
	relay.Cut()
	if *full {
		w.awaitExits("has been on one entry")
	} else {
		w.awaitStall()
	}

	w.upgrade()
	w.drain("jobs", messages)
}

func TestAClusterWedgedByAWideTopicServesAgain(t *testing.T) {
	t.Parallel()
	w, subscriptions, messages := startWedge(t), size(300, 5000), 10_000
	c := w.dial()
	var subscribing errgroup.Group
	subscribing.SetLimit(64)
	for i := range subscriptions {
		subscribing.Go(func() error {
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			return c.Consume(ctx, "news", ack, client.Durable("reader"+strconv.Itoa(i)), client.OnReady(leave))
		})
	}
	testkit.Must(t, subscribing.Wait())
	tx := c.Begin()
	for range messages {
		tx.Publish("news", []byte("x"), client.Topic())
	}
	committed := make(chan error, 1)
	go func() { committed <- tx.Commit(t.Context()) }()
	w.awaitStall()

	w.upgrade()
	testkit.Must(t, testkit.Receive(t, committed))
	testkit.Eventually(t, func() error {
		var queues []holding
		err, whole := w.Nodes[0].Get("/v1/queues", &queues), 0
		for _, q := range queues {
			if strings.HasSuffix(q.Name, "@news") && q.Ready == messages {
				whole++
			}
		}
		if whole != subscriptions {
			return fmt.Errorf("%d subscriptions hold every message (%w)", whole, err)
		}
		return nil
	})
	w.drain("news", messages, client.Durable("reader0"))
}

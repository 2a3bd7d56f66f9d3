//go:build upgrade

package upgrade

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// ledger follows the numbers from 1, each the body of one message, from confirm to delivery.
type ledger struct {
	confirmed atomic.Int64
	// arrived counts the different numbers that were delivered.
	arrived *atomic.Int64

	mu  sync.Mutex
	ids map[int64]uint64
}

// deliver allows a message to come again, but not its number to come as another message.
func (b *ledger) deliver(body []byte, id uint64) error {
	n, err := strconv.ParseInt(string(body), 10, 64)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if first, again := b.ids[n]; again && first != id {
		return fmt.Errorf("%d was stored twice, as messages %d and %d", n, first, id)
	}
	b.ids[n] = id
	b.arrived.Store(int64(len(b.ids)))
	return nil
}

func (b *ledger) balance() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	confirmed := b.confirmed.Load()
	for n := int64(1); n <= confirmed; n++ {
		if _, ok := b.ids[n]; !ok {
			return fmt.Errorf("%d was confirmed and never delivered", n)
		}
	}
	if int64(len(b.ids)) != confirmed {
		return fmt.Errorf("%d were confirmed, and %d delivered", confirmed, len(b.ids))
	}
	return nil
}

type queueCounts struct{ Ready, Delayed, Unacked, Published int64 }

func (l *load) counts(queue string) (counts queueCounts, err error) {
	err = l.cluster.Nodes[0].Get("/v1/queues/"+queue, &counts)
	return counts, err
}

// follow opens the ledger of the messages that end in a queue. That queue must be empty in the
// end, so that no double can hide in it.
func (l *load) follow(queue string) *ledger {
	b := &ledger{arrived: l.track(queue), ids: map[int64]uint64{}}
	l.audits = append(l.audits, func() {
		testkit.Eventually(l.t, func() error {
			counts, err := l.counts(queue)
			if err != nil || counts.Ready+counts.Delayed+counts.Unacked > 0 {
				return errors.Join(fmt.Errorf("%s has %+v", queue, counts), err)
			}
			if err := b.balance(); err != nil {
				return fmt.Errorf("%s: %w", queue, err)
			}
			return nil
		})
	})
	return b
}

// produce has send publish each number in turn, and enters it in the ledgers once it is confirmed.
func (l *load) produce(name string, send func(n int64, body []byte) error, ledgers ...*ledger) {
	l.repeat("publishing to "+name, pace, func(n int64) error {
		if err := send(n, strconv.AppendInt(nil, n, 10)); err != nil {
			return err
		}
		for _, b := range ledgers {
			b.confirmed.Store(n)
		}
		return nil
	})
}

// publish is produce for a single call, with one of a few keys.
func (l *load) publish(c *client.Client, queue string, b *ledger, options ...client.PublishOption) {
	l.produce(queue, func(n int64, body []byte) error {
		_, err := c.Publish(l.calls, queue, body, append(options, client.Key(fmt.Sprint("k", n%3)))...)
		return err
	}, b)
}

// consume returns once the cluster has accepted the consumer.
func (l *load) consume(c *client.Client, queue string, handle client.Handler, options ...client.ConsumeOption) {
	ready := make(chan struct{})
	options = append(options, client.OnReady(func() { close(ready) }))
	l.spawn("consuming "+queue, func() error { return c.Consume(l.calls, queue, handle, options...) })
	testkit.Receive(l.t, ready)
}

// enter is a handler that enters each message in a ledger.
func (l *load) enter(b *ledger) client.Handler {
	return func(_ context.Context, m *client.Message) error {
		if err := b.deliver(m.Body, m.ID); err != nil {
			l.t.Errorf("%s: %v", m.Queue, err)
		}
		return nil
	}
}

// collect consumes a queue into a new ledger.
func (l *load) collect(c *client.Client, queue string) *ledger {
	b := l.follow(queue)
	l.consume(c, queue, l.enter(b))
	return b
}

func (l *load) startMessages() {
	shop := l.dial(client.Credentials("shop", "shop's password"))
	plain := l.collect(shop, "plain")
	l.produce("plain", func(_ int64, body []byte) error {
		_, err := shop.Publish(l.calls, "plain", body)
		return err
	}, plain)

	producer, consumer := l.dial(), l.dial()
	l.publish(producer, "keyed", l.collect(consumer, "keyed"), client.Header("kind", "é"))
	l.publish(producer, "delayed", l.collect(consumer, "delayed"), client.Delay(2*pace), client.Priority(9))
	l.publish(producer, "paced", l.collect(consumer, "paced"))
	l.publish(producer, "expiring", l.collect(consumer, "expiring.dead"), client.TTL(pace))

	events := l.follow("audit@events.>")
	l.consume(consumer, "events.>", l.enter(events), client.Durable("audit"))
	l.consume(producer, "events.*", func(context.Context, *client.Message) error { return nil }, client.Topic())
	l.publish(producer, "events.paid", events, client.Topic())

	l.startBacklog(producer)
	l.startRetries(l.dial())
	l.startTransactions(l.dial())
}

// startBacklog publishes each number twice under one dedup id, to a queue that is read only at
// the end. So those messages live through every restart and rebuild.
func (l *load) startBacklog(c *client.Client) {
	var kept ledger
	progress := l.track("kept")
	l.produce("kept", func(n int64, body []byte) error {
		first, firstErr := c.Publish(l.calls, "kept", body, client.DedupID(string(body)))
		second, secondErr := c.Publish(l.calls, "kept", body, client.DedupID(string(body)))
		if err := errors.Join(firstErr, secondErr); err != nil || first == second {
			progress.Store(n)
			return err
		}
		return fmt.Errorf("one dedup id gave the messages %d and %d", first, second)
	}, &kept)

	l.audits = append(l.audits, func() {
		counts, err := l.counts("kept")
		testkit.Must(l.t, err)
		testkit.Equal(l.t, "messages kept", counts.Ready, kept.confirmed.Load())
		bodies := strings.Fields(l.cluster.Sluice("consume", "kept", "--count", fmt.Sprint(counts.Ready)))
		for i, body := range bodies {
			testkit.Equal(l.t, "the next message kept", body, strconv.Itoa(i+1))
		}
	})
}

// startRetries takes messages through a retry queue to their dead-letter queue, and others past a breaker.
func (l *load) startRetries(c *client.Client) {
	fail := func(context.Context, *client.Message) error { return errors.New("the merchant is down") }
	l.consume(c, "failing", fail)
	l.consume(c, "failing.retry", fail)
	l.publish(c, "failing", l.collect(c, "failing.dead"))

	// Each first attempt fails, so the breakers of this queue keep opening and closing.
	flaky := l.follow("flaky")
	l.consume(c, "flaky", func(ctx context.Context, m *client.Message) error {
		if m.Attempt == 1 {
			return fail(ctx, m)
		}
		return l.enter(flaky)(ctx, m)
	})
	l.publish(c, "flaky", flaky)
}

// startTransactions publishes to two queues at once, and moves the messages of one to a third.
func (l *load) startTransactions(c *client.Client) {
	l.consume(c, "orders", func(_ context.Context, m *client.Message) error {
		tx := c.Begin()
		tx.Ack(m)
		tx.Publish("shipped", m.Body)
		return tx.Commit(l.calls)
	})
	l.produce("orders", func(_ int64, body []byte) error {
		tx := c.Begin()
		tx.Publish("orders", body)
		tx.Publish("invoices", body)
		return tx.Commit(l.calls)
	}, l.collect(c, "shipped"), l.collect(c, "invoices"))
}

// startRefusals makes publishes that the state machine itself refuses, as it does when they come
// with an ack. It keeps a producer's last outcome, so with a client for each kind of refusal,
// every one is in the state when the replicas are compared.
func (l *load) startRefusals() {
	small, large := bytes.Repeat([]byte("x"), 600), make([]byte, 2<<10)
	baiter := l.dial()
	for _, queue := range []string{"full.already", "spent"} {
		_, err := baiter.Publish(l.calls, queue, small)
		testkit.Must(l.t, err)
	}
	for _, refused := range []struct {
		queue string
		body  []byte
		want  error
		holds int64
	}{
		{"full.already", small, client.ErrFull, 1},
		{"spent", small, client.ErrQuotaExceeded, 1},
		{"full.never", large, client.ErrTooLarge, 0},
		{"weighed", large, client.ErrOverBurst, 0},
	} {
		c, bait, refusals := l.dial(), "bait."+refused.queue, l.track("refusals by "+refused.queue)
		l.consume(c, bait, func(_ context.Context, m *client.Message) error {
			tx := c.Begin()
			tx.Ack(m)
			tx.Publish(refused.queue, refused.body, client.FailWhenFull())
			switch err := tx.Commit(l.calls); {
			case errors.Is(err, refused.want):
				refusals.Add(1)
			case !errors.Is(err, client.ErrLeaseExpired) && l.calls.Err() == nil:
				l.t.Errorf("publishing to %s: got %v, want %v", refused.queue, err, refused.want)
			}
			return nil
		})
		l.produce(bait, func(_ int64, body []byte) error {
			_, err := baiter.Publish(l.calls, bait, body, client.NonPersistent())
			return err
		})
		l.audits = append(l.audits, func() {
			var queues []struct {
				Name  string
				Ready int64
			}
			testkit.Must(l.t, l.cluster.Nodes[0].Get("/v1/queues", &queues))
			for _, q := range queues {
				if q.Name == refused.queue {
					testkit.Equal(l.t, "messages in "+q.Name, q.Ready, refused.holds)
				}
			}
		})
	}
}

// startCommandLine keeps one publish and one consume of the release running, so that its client
// follows the whole upgrade.
func (l *load) startCommandLine(released func(args ...string) proc.Command) {
	lines, feed, err := os.Pipe()
	testkit.Must(l.t, err)
	l.t.Cleanup(func() { lines.Close(); feed.Close() })
	publish := released("publish", "released", "--lines")
	publish.Stdin = lines
	publisher, consumer := publish.Start(l.t), released("consume", "released", "--json").Start(l.t)

	// The exit status confirms all that was written.
	l.audits = append(l.audits, func() {
		testkit.Must(l.t, feed.Close())
		if result := publisher.Wait(); result.Status != 0 {
			l.t.Fatalf("the release's publish: %+v", result)
		}
	})
	b := l.follow("released")
	l.produce("released", func(_ int64, body []byte) error {
		_, err := fmt.Fprintf(feed, "%s\n", body)
		return err
	}, b)

	l.spawn("the release's consume", func() error {
		for read := 0; testkit.Sleep(l.calls, pace/2) == nil; {
			if !consumer.Running() {
				return fmt.Errorf("it ended: %s", consumer.Stderr())
			}
			printed := consumer.Stdout()
			whole := strings.LastIndexByte(printed, '\n') + 1
			for line := range strings.Lines(printed[read:whole]) {
				var m struct {
					ID   uint64
					Body string
				}
				if err := json.Unmarshal([]byte(line), &m); err != nil {
					return err
				}
				if err := b.deliver([]byte(m.Body), m.ID); err != nil {
					return err
				}
			}
			read = whole
		}
		return nil
	})
}

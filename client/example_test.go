package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/sluicemq/sluice/client"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func show(_ context.Context, m *client.Message) error {
	fmt.Println(string(m.Body))
	return nil
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	servers := shared.Addr()
	send := func(_ context.Context, to string, body []byte) error {
		fmt.Printf("to %s: %s\n", to, body)
		stop() // Consume returns once this message is acked
		return nil
	}

	c, err := client.Dial(ctx, servers) // such as "n1,n2,n3"; reconnects and resends unasked
	check(err)
	defer c.Close()

	_, err = c.Publish(ctx, "emails", []byte("welcome aboard"), client.Key("ann"))
	check(err)

	err = c.Consume(ctx, "emails", func(ctx context.Context, m *client.Message) error {
		if err := c.Acquire(ctx, "smtp", 1); err != nil { // waits for: sluice quota set smtp --rate 10/s
			return err
		}
		return send(ctx, m.Key, m.Body) // nil acks; an error retries with backoff
	}, client.ConcurrencyRange(5, 100))
	check(err)
	// Output: to ann: welcome aboard
}

func ExampleClient_PublishAsync() {
	ctx, c := context.Background(), shared.Dial()
	for _, line := range []string{"one", "two", "three"} {
		_, err := c.PublishAsync(ctx, "lines", []byte(line))
		check(err)
	}
	check(c.Flush(ctx)) // all three are on disk on a majority

	check(c.Consume(ctx, "lines", show, client.MaxMessages(3)))
	// Output:
	// one
	// two
	// three
}

func ExampleKey() {
	ctx, c := context.Background(), shared.Dial()
	for _, merchant := range []string{"big-shop", "big-shop", "big-shop", "kiosk"} {
		_, err := c.Publish(ctx, "notify", []byte(merchant), client.Key(merchant))
		check(err)
	}

	// Keys take turns, so the kiosk does not wait behind the big shop's backlog.
	check(c.Consume(ctx, "notify", show, client.MaxMessages(4)))
	// Output:
	// big-shop
	// kiosk
	// big-shop
	// big-shop
}

func ExamplePriority() {
	ctx, c := context.Background(), shared.Dial()
	_, err := c.Publish(ctx, "alerts", []byte("routine"))
	check(err)
	_, err = c.Publish(ctx, "alerts", []byte("urgent"), client.Priority(9))
	check(err)

	check(c.Consume(ctx, "alerts", show, client.MaxMessages(2)))
	// Output:
	// urgent
	// routine
}

func ExampleFailWhenFull() {
	ctx, c := context.Background(), shared.Dial()

	// The policy gives this queue a store_limit of 4KiB.
	var err error
	for err == nil {
		_, err = c.Publish(ctx, "small.uploads", make([]byte, 1000), client.FailWhenFull())
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println(errors.Is(err, client.ErrFull), refusal.Code, refusal.Limit)
	}
	// Output: true queue_full small.uploads
}

func ExampleTopic() {
	ctx, c := context.Background(), shared.Dial()
	announce := func() {
		_, err := c.Publish(ctx, "prices.eu.tea", []byte("2.50"), client.Topic())
		check(err)
	}

	check(c.Consume(ctx, "prices.>", func(_ context.Context, m *client.Message) error {
		fmt.Println(m.Queue, string(m.Body))
		return nil
	}, client.Topic(), client.OnReady(announce), client.MaxMessages(1)))
	// Output: prices.eu.tea 2.50
}

func ExampleSnooze() {
	ctx, c := context.Background(), shared.Dial()
	_, err := c.Publish(ctx, "reports", nil)
	check(err)

	ready := false
	check(c.Consume(ctx, "reports", func(_ context.Context, m *client.Message) error {
		fmt.Println("attempt", m.Attempt, "ready", ready)
		if !ready {
			ready = true
			return client.Snooze(10 * time.Millisecond)
		}
		return nil
	}, client.MaxMessages(1)))
	// Output:
	// attempt 1 ready false
	// attempt 1 ready true
}

func ExampleHopeless() {
	ctx, c := context.Background(), shared.Dial()
	_, err := c.Publish(ctx, "invoices", []byte("garbled"))
	check(err)

	working, stop := context.WithCancel(ctx)
	check(c.Consume(working, "invoices", func(context.Context, *client.Message) error {
		defer stop()
		return client.Hopeless(errors.New("not an invoice"))
	}))

	check(c.Consume(ctx, "invoices.dead", func(_ context.Context, m *client.Message) error {
		fmt.Printf("%s, from %s: %s\n", m.Body, m.Origin, m.Reason)
		return nil
	}, client.MaxMessages(1)))
	// Output: garbled, from invoices: not an invoice
}

func ExampleMessage_AckThrough() {
	ctx, c := context.Background(), shared.Dial()
	for _, row := range []string{"a", "b", "c"} {
		_, err := c.Publish(ctx, "rows", []byte(row))
		check(err)
	}

	var batch []string
	check(c.Consume(ctx, "rows", func(_ context.Context, m *client.Message) error {
		if batch = append(batch, string(m.Body)); len(batch) == 3 {
			fmt.Println("saving", batch)
			m.AckThrough()
		}
		return nil
	}, client.ManualAck(), client.MaxMessages(3)))
	// Output: saving [a b c]
}

func ExampleTx() {
	ctx, c := context.Background(), shared.Dial()
	_, err := c.Publish(ctx, "orders", []byte("order 17"))
	check(err)

	// The order leaves one queue and enters the next in one step, even across a failover.
	check(c.Consume(ctx, "orders", func(ctx context.Context, m *client.Message) error {
		tx := c.Begin()
		tx.Publish("shipping", m.Body)
		tx.Ack(m)
		return tx.Commit(ctx)
	}, client.MaxMessages(1)))

	check(c.Consume(ctx, "shipping", show, client.MaxMessages(1)))
	// Output: order 17
}

func ExampleClient_TryAcquire() {
	ctx, c := context.Background(), shared.Dial()
	user := client.QuotaKey(unique("user"))

	// The policy has: signups: {rate: 2/h, per: key}
	for range 3 {
		grant, err := c.TryAcquire(ctx, "signups", 1, user)
		if refusal, ok := errors.AsType[*client.Error](err); ok {
			fmt.Println(refusal.Code, "for", refusal.RetryAfter.Round(10*time.Minute))
			continue
		}
		fmt.Println(grant.Remaining, "left")
	}
	// Output:
	// 1 left
	// 0 left
	// quota_exceeded for 30m0s
}

func ExampleClient_Hold() {
	ctx, c := context.Background(), shared.Dial()

	// The policy has: database: {algorithm: concurrency, limit: 1, per: key}
	permit, err := c.Hold(ctx, "database", 1, client.QuotaKey("reports"))
	check(err)
	defer permit.Release(nil)

	_, err = c.Hold(ctx, "database", 1, client.QuotaKey("reports"), client.MaxWait(0))
	fmt.Println(errors.Is(err, client.ErrQuotaExceeded))
	// Output: true
}

func ExampleClient_Purge() {
	ctx, c := context.Background(), shared.Dial()
	for _, tenant := range []string{"ann", "bob", "ann"} {
		_, err := c.Publish(ctx, "invoices", []byte("for "+tenant), client.Key(tenant))
		check(err)
	}

	result, err := c.Purge(ctx, "invoices", client.Filter{Key: "ann"})
	check(err)
	fmt.Println(result.Done, "purged,", result.Held, "held by consumers")

	for m, err := range c.Peek(ctx, "invoices", client.Filter{State: client.StateReady}) {
		check(err)
		fmt.Println(m.Body)
	}
	// Output:
	// 2 purged, 0 held by consumers
	// for bob
}

func ExampleKeyFor() {
	ctx, c, address := context.Background(), shared.Dial(), "192.0.2.7"

	// The policy has: ip: {rate: 100/d, per: key}, user: {rate: 20/d, per: key}
	grant, err := c.TryAcquire(ctx, "ip,user", 1,
		client.KeyFor("ip", address), client.KeyFor("user", "ann"), client.CostFor("user", 5))
	check(err)
	fmt.Println(grant.Quota, "has", grant.Remaining, "left")
	// Output: user has 15 left
}

func ExamplePermit_Settle() {
	ctx, c := context.Background(), shared.Dial()
	complete := func(context.Context) (tokens int64) { return 1200 }

	// The policy has: tokens: {rate: 1000000/month, per: key}
	permit, err := c.Hold(ctx, "tokens", 8000, client.QuotaKey("acme"), client.Reserve())
	check(err)
	used := complete(ctx)
	err = permit.Settle(ctx, used)
	check(err)

	grant, err := c.TryAcquire(ctx, "tokens", 1, client.QuotaKey("acme"), client.CostFor("tokens", 0))
	check(err)
	fmt.Println(grant.Remaining, "left")
	// Output: 998800 left
}

func ExamplePermit_Release() {
	ctx, c := context.Background(), shared.Dial()
	call := func(context.Context) error { return nil }

	// The policy has: backend: {algorithm: concurrency, limit: 200, adaptive: true}
	permit, err := c.Hold(ctx, "backend", 1)
	check(err)
	err = call(ctx)
	permit.Release(err) // a breaker or an adaptive quota learns from the result

	fmt.Println("it starts at", permit.Limit)
	// Output: it starts at 20
}

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/sluicemq/sluice/client"
)

var (
	clients   registry[*client.Client]
	consumers registry[context.CancelFunc]
	permits   registry[*client.Permit]
)

// run carries out a command. m is the message of the handler that it runs in, if any.
func run(ctx context.Context, c command, m *client.Message) {
	if c.Has("traceparent") {
		ctx = client.WithTrace(ctx, client.Trace{Parent: c.Get("traceparent"), State: c.Get("tracestate")})
	}
	if c.Has("timeout_ms") {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.duration("timeout_ms"))
		defer cancel()
	}
	switch c.verb {
	case "connect":
		c.answer(nil, connect(ctx, c))
	case "close":
		c.answer(nil, c.client().Close())
	case "publish":
		id, err := c.client().Publish(ctx, c.Get("queue"), []byte(c.Get("body")), publishOptions(c)...)
		c.answer(fields{"id": id}, err)
	case "send":
		send(ctx, c)
	case "commit":
		c.answer(nil, commit(ctx, c, m))
	case "consume":
		c.answer(nil, consume(ctx, c))
	case "stop":
		consumers.get(c.Get("consumer"))()
		c.answer(nil, nil)
	case "acquire":
		c.answer(acquire(ctx, c))
	case "hold":
		hold(ctx, c)
	case "release":
		var result error
		if c.Has("failed") {
			result = errors.New("failed")
		}
		permits.get(c.Get("permit")).Release(result)
		c.answer(nil, nil)
	case "settle":
		c.answer(nil, permits.get(c.Get("permit")).Settle(ctx, int64(c.number("used", 0))))
	default:
		panic("unknown verb " + c.verb)
	}
}

func (c command) client() *client.Client { return clients.get(c.Get("client")) }

func connect(ctx context.Context, c command) error {
	options := []client.DialOption{client.OnBlocked(func(queue string, cause *client.Error) {
		c.emit("blocked", fields{"queue": queue, "code": cause.Code, "limit": cause.Limit})
	})}
	if c.Has("user") {
		options = append(options, client.Credentials(c.Get("user"), c.Get("password")))
	}
	if c.Has("give_up_ms") {
		options = append(options, client.GiveUpAfter(c.duration("give_up_ms")))
	}
	if c.Has("ca") {
		pem, err := os.ReadFile(c.Get("ca"))
		if err != nil {
			return err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(pem)
		options = append(options, client.TLS(&tls.Config{RootCAs: roots}))
	}
	connected, err := client.Dial(ctx, c.Get("servers"), options...)
	if err != nil {
		return err
	}
	lane := make(chan command, laneLength)
	clients.put(c.id, connected)
	lanes.put(c.id, lane)
	go func() {
		for next := range lane {
			run(ctx, next, nil)
		}
	}()
	return nil
}

func publishOptions(c command) []client.PublishOption {
	options := []client.PublishOption{
		client.Key(c.Get("key")), client.Delay(c.duration("delay_ms")), client.TTL(c.duration("ttl_ms")), client.DedupID(c.Get("dedup_id")),
	}
	if c.Has("priority") {
		options = append(options, client.Priority(c.number("priority", 0)))
	}
	if c.Has("fail_when_full") {
		options = append(options, client.FailWhenFull())
	}
	for field := range c.Values {
		if name, ok := strings.CutPrefix(field, "header."); ok {
			options = append(options, client.Header(name, c.Get(field)))
		}
	}
	return options
}

func send(ctx context.Context, c command) {
	to, queue, body, options := c.client(), c.Get("queue"), []byte(c.Get("body")), publishOptions(c)
	var last *client.Confirm
	for range c.number("count", 1) {
		var err error
		if last, err = to.PublishAsync(ctx, queue, body, options...); err != nil {
			c.answer(nil, err)
			return
		}
	}
	go func() {
		id, err := last.Wait(context.Background())
		c.answer(fields{"id": id}, err)
	}()
}

func commit(ctx context.Context, c command, m *client.Message) error {
	tx := c.client().Begin()
	for i, queue := range c.Values["queue"] {
		tx.Publish(queue, []byte(c.Values["body"][i]))
	}
	if c.Has("ack") {
		tx.Ack(m)
	}
	return tx.Commit(ctx)
}

func consume(ctx context.Context, c command) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	consumers.put(c.id, stop)
	var started atomic.Int64
	skip := int64(c.number("skip", 0))
	return c.client().Consume(ctx, c.Get("queue"), func(ctx context.Context, m *client.Message) error {
		if n := started.Add(1); n > skip {
			return handle(ctx, c, fmt.Sprint(c.id, ".", n), m)
		}
		return nil
	}, client.Concurrency(c.number("concurrency", 1)))
}

func handle(ctx context.Context, c command, name string, m *client.Message) error {
	lane := make(chan command, 1)
	lanes.put(name, lane)
	event := fields{
		"handler": name, "id": m.ID, "queue": m.Queue, "body": string(m.Body), "key": m.Key, "priority": m.Priority, "expires": !m.Expires.IsZero(),
		"attempt": m.Attempt, "redelivered": m.Redelivered, "origin": m.Origin, "reason": m.Reason, "failures": m.Failures,
	}
	for name, value := range m.Headers {
		event["header."+name] = value
	}
	c.emit("message", event)
	for {
		next := <-lane
		if next.verb == "return" {
			next.answer(nil, nil)
			return verdict(next, m)
		}
		run(ctx, next, m)
	}
}

func verdict(c command, m *client.Message) error {
	switch c.Get("verdict") {
	case "fail":
		return errors.New(c.Get("reason"))
	case "throw":
		panic(c.Get("reason"))
	case "hopeless":
		return client.Hopeless(errors.New(c.Get("reason")))
	case "snooze":
		return client.Snooze(c.duration("delay_ms"))
	case "snooze_key":
		return client.SnoozeKey(c.duration("delay_ms"))
	case "release":
		m.Nack(nil)
	}
	return nil
}

func acquireOptions(c command) []client.AcquireOption {
	return []client.AcquireOption{client.QuotaKey(c.Get("key")), client.MaxWait(c.duration("wait_ms"))}
}

func acquire(ctx context.Context, c command) (fields, error) {
	quota, n := c.Get("quota"), int64(c.number("n", 1))
	if c.Has("wait_ms") {
		return nil, c.client().Acquire(ctx, quota, n, acquireOptions(c)...)
	}
	grant, err := c.client().TryAcquire(ctx, quota, n, acquireOptions(c)...)
	return fields{"remaining": grant.Remaining}, err
}

func hold(ctx context.Context, c command) {
	options := acquireOptions(c)
	if c.Has("reserve") {
		options = append(options, client.Reserve())
	}
	permit, err := c.client().Hold(ctx, c.Get("quota"), int64(c.number("n", 1)), options...)
	permits.put(c.id, permit)
	if c.answer(nil, err); err == nil {
		<-permit.Lost()
		c.emit("lost", nil)
	}
}

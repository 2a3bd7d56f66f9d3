package compat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// recorder stands between the Go client and a node.
type recorder struct {
	t     *testing.T
	mu    sync.Mutex
	lines []line
}

func (r *recorder) relay(speaker string, from, to net.Conn) {
	defer to.Close()
	for {
		raw, err := readFrame(from)
		if err != nil {
			return
		}
		r.mu.Lock()
		r.lines = append(r.lines, line{speaker, raw})
		r.mu.Unlock()
		if _, err := to.Write(raw); err != nil {
			return
		}
	}
}

func (r *recorder) heard() []line {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lines)
}

func (r *recorder) awaitOp(op string) {
	testkit.Eventually(r.t, func() error {
		if !slices.ContainsFunc(r.heard(), func(l line) bool { return decode(r.t, l.raw).text("op") == op }) {
			return fmt.Errorf("nobody has sent %s", op)
		}
		return nil
	})
}

func recordConversation(t *testing.T, file string) {
	r := &recorder{t: t}
	node := connect(t, proc.Start(t, 1).Nodes[0].Addr())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer listener.Close()
	go func() {
		if caller, err := listener.Accept(); err == nil {
			go r.relay(nodeSpeaks, node, caller)
			r.relay(clientSpeaks, caller, node)
		}
	}()
	c, err := client.Dial(t.Context(), listener.Addr().String(), client.NoDiscovery(), client.Name("compat"), client.Credentials("ann", "secret"))
	testkit.Must(t, err)
	s := script{r, c}
	s.administer()
	s.publishAndSettle()
	s.transact()
	s.subscribe()
	s.meetALimit()
	s.useQuotas()
	testkit.Must(t, c.Close())

	var text []byte
	for _, l := range r.heard() {
		f := maps.Clone(decode(t, l.raw))
		if body, ok := f["body"].([]byte); ok {
			f["body"] = string(body)
		}
		text = fmt.Appendf(text, "# %s\n%s %x\n", asJSON(f), l.speaker, l.raw)
	}
	testkit.Must(t, os.WriteFile(file, text, 0o644))
}

// script takes one step at a time, so that the answers do not depend on the timing.
type script struct {
	*recorder
	*client.Client
}

func (s script) refused(err, want error) {
	s.t.Helper()
	if !errors.Is(err, want) {
		s.t.Fatalf("got %v, want %v", err, want)
	}
}

func (s script) do(method, path, body string) {
	s.t.Helper()
	_, err := s.Do(s.t.Context(), method, path, []byte(body))
	testkit.Must(s.t, err)
}

func (s script) publish(queue, body string, options ...client.PublishOption) {
	s.t.Helper()
	_, err := s.Publish(s.t.Context(), queue, []byte(body), options...)
	testkit.Must(s.t, err)
}

func (s script) confirmed(c *client.Confirm) {
	s.t.Helper()
	_, err := c.Wait(s.t.Context())
	testkit.Must(s.t, err)
}

// consume keeps each message in its handler until it is taken from the channel.
func (s script) consume(queue string, options ...client.ConsumeOption) (_ <-chan *client.Message, stop func() error) {
	ctx, cancel := context.WithCancel(s.t.Context())
	messages, ready, ended := make(chan *client.Message), make(chan struct{}), make(chan error, 1)
	options = append(options, client.ManualAck(), client.Concurrency(1), client.OnReady(func() { close(ready) }))
	go func() {
		ended <- s.Consume(ctx, queue, func(_ context.Context, m *client.Message) error {
			messages <- m
			return nil
		}, options...)
	}()
	<-ready
	return messages, func() error {
		cancel()
		return <-ended
	}
}

func (s script) administer() {
	s.do(http.MethodPatch, "/v1/policy", `{"set": {
		"queues": {"jobs": {"backoff": "10ms"}, "small": {"store_limit": "1KiB"}},
		"quotas": {
			"api": {"rate": "1/h", "burst": 5, "per": "key"},
			"pool": {"algorithm": "concurrency", "limit": 1},
			"fuse": {"algorithm": "breaker", "min_calls": 1, "open_for": "1h"}
		}
	}}`)
	s.do(http.MethodGet, "/v1/quotas/pool", "")
}

func (s script) publishAndSettle() {
	s.publish("jobs", "with everything", client.Key("ann"), client.Header("lang", "fr"), client.Priority(7),
		client.TTL(time.Hour), client.Delay(time.Millisecond), client.DedupID("order-1"))
	s.publish("jobs", "a duplicate", client.DedupID("order-1"))
	jobs, stop := s.consume("jobs", client.Prefetch(5))
	s.awaitOp("renew")
	s.awaitOp("ping")
	for _, verdict := range []error{
		errors.New("timeout"), client.Snooze(time.Millisecond), client.SnoozeKey(time.Millisecond), client.Hopeless(errors.New("malformed")),
	} {
		s.confirmed((<-jobs).Nack(verdict))
	}
	s.publish("jobs", "fleeting", client.NonPersistent())
	s.confirmed((<-jobs).AckThrough())
	testkit.Must(s.t, stop())

	dead, stop := s.consume("jobs.dead")
	s.confirmed((<-dead).Ack())
	s.do(http.MethodDelete, "/v1/queues/jobs.dead", "")
	s.awaitOp("stopped")
	_ = stop() // it may or may not have heard why it ended
}

func (s script) transact() {
	s.publish("input", "raw")
	input, stop := s.consume("input")
	tx := s.Begin()
	tx.Ack(<-input)
	tx.Publish("output", []byte("one"), client.Key("k"))
	tx.Publish("output", []byte("two"), client.Header("step", "2"))
	testkit.Must(s.t, tx.Commit(s.t.Context()))
	testkit.Must(s.t, stop())
	s.do(http.MethodDelete, "/v1/queues/output/messages", "")
}

func (s script) subscribe() {
	news, stop := s.consume("news.>", client.Topic(), client.Durable("audit"))
	s.publish("news.world", "to all", client.Topic())
	s.confirmed((<-news).Ack())
	testkit.Must(s.t, stop())
	testkit.Must(s.t, s.Unsubscribe(s.t.Context(), "news.>", "audit"))
	s.refused(s.Unsubscribe(s.t.Context(), "news.>", "audit"), client.ErrNotFound)
}

func (s script) meetALimit() {
	body := bytes.Repeat([]byte("x"), 600)
	s.publish("small", string(body))
	_, err := s.Publish(s.t.Context(), "small", body, client.FailWhenFull())
	s.refused(err, client.ErrFull)
	_, err = s.Publish(s.t.Context(), "small", body, client.BlockWhenFull(), client.FullTimeout(50*time.Millisecond))
	s.refused(err, client.ErrFull)
	ctx, cancel := context.WithTimeout(s.t.Context(), 500*time.Millisecond)
	defer cancel()
	_, err = s.Publish(ctx, "small", body)
	s.refused(err, context.DeadlineExceeded)
	_, err = s.Publish(s.t.Context(), "no spaces", nil)
	s.refused(err, client.ErrBadRequest)
}

func (s script) useQuotas() {
	ctx, key := s.t.Context(), client.QuotaKey("ann")
	testkit.Must(s.t, s.Acquire(ctx, "api", 4, key))
	_, err := s.TryAcquire(ctx, "api", 2, key)
	s.refused(err, client.ErrQuotaExceeded)
	s.refused(s.Acquire(ctx, "api", 6, key), client.ErrOverBurst)

	permit, err := s.Hold(ctx, "api,pool", 1, client.KeyFor("api", "bob"), client.CostFor("api", 4), client.Reserve())
	testkit.Must(s.t, err)
	testkit.Must(s.t, permit.SettleEach(ctx, nil, client.Cost{Quota: "api", Used: 2}))
	_, err = s.TryAcquire(ctx, "api", 3, client.QuotaKey("bob"))
	testkit.Must(s.t, err)

	permit, err = s.Hold(ctx, "pool", 1)
	testkit.Must(s.t, err)
	permit.Abandon()
	permit, err = s.Hold(ctx, "pool,fuse", 1)
	testkit.Must(s.t, err)
	permit.Release(errors.New("the call failed"))
	s.publish("fence", "") // a release has no answer to wait for
	_, err = s.TryAcquire(ctx, "fuse", 1)
	s.refused(err, client.ErrBreakerOpen)
}

package quota

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/node"
)

// applied is the furthest that any node has come in the log, and the term.
func (f *fixture) applied() (index, term uint64) {
	status := get[cluster.Status](f, "/v1/cluster")
	for _, n := range status.Nodes {
		index = max(index, n.Applied)
	}
	return index, status.Term
}

// expectNothingLogged runs act once the log is at rest. An election, which a busy machine can
// cause, writes entries of its own, so then it starts again.
func (f *fixture) expectNothingLogged(act func()) {
	f.Helper()
	var before, term uint64
	f.eventually("the log is at rest", func() bool {
		earlier, _ := f.applied()
		time.Sleep(500 * time.Millisecond)
		before, term = f.applied()
		return before == earlier
	})
	f.catchUp()
	act()
	if after, laterTerm := f.applied(); laterTerm != term {
		f.expectNothingLogged(act)
	} else if after != before {
		f.Errorf("the log went from entry %d to %d", before, after)
	}
}

func TestAFloodOfRefusedRequestsWritesNothingToTheLog(t *testing.T) {
	f := setUpAlone(t, `
queues: {$jobs: {publish_quota: [$bucket], when_full: fail}}
quotas:
  $roomy:   {rate: 1000000/s}
  $bucket:  {rate: 1/d}
  $leaky:   {algorithm: leaky-bucket, rate: 1/d}
  $window:  {algorithm: sliding-window, rate: 1/d, per: key}
  $pool:    {algorithm: concurrency, limit: 1, max_waiting: 0}
  $breaker: {algorithm: breaker, min_calls: 1, window: 1h, open_for: 1h}`)
	f.hold(f.via(0), "$bucket,$leaky,$window,$pool")
	f.call(0, "$breaker", "", errDown)

	attempts := []func(*client.Client) error{
		func(c *client.Client) error { return c.Acquire(f.ctx, f.name("$leaky"), 1) },
		func(c *client.Client) error { return c.Acquire(f.ctx, f.name("$pool"), 1) },
		func(c *client.Client) error { return c.Acquire(f.ctx, f.name("$breaker"), 1) },
		func(c *client.Client) error { return c.Acquire(f.ctx, f.name("$bucket"), 2) },
		func(c *client.Client) error { return c.Acquire(f.ctx, f.name("$roomy,$window"), 1, client.MaxWait(0)) },
		func(c *client.Client) error { _, err := c.Publish(f.ctx, f.name("$jobs"), nil); return err },
	}
	f.expectNothingLogged(func() {
		var flood sync.WaitGroup
		for _, c := range f.clients {
			for i, attempt := range attempts {
				flood.Go(func() {
					for range sized(200, 50_000) {
						if refusal, ok := errors.AsType[*client.Error](attempt(c)); !ok || refusal.Limit == "" {
							t.Errorf("attempt %d got %v", i, refusal)
							return
						}
					}
				})
			}
		}
		for i := range 60 {
			f.post(i%3, "/v1/quotas/$bucket/acquire", http.StatusTooManyRequests)
			f.post(i%3, "/v1/queues/$jobs/messages", http.StatusTooManyRequests)
		}
		flood.Wait()
	})
}

// startNode runs one node with settings that sluicetest does not offer.
func startNode(t *testing.T, config broker.Config) (*fixture, *node.Node) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	f := &fixture{T: t, ctx: ctx}
	alone := cluster.Config{Name: "n1", Dir: t.TempDir(), Bind: netip.MustParseAddr("127.0.0.1"), Expect: 1, Logger: slog.New(slog.DiscardHandler)}
	n, err := node.Start(node.Config{Cluster: alone, Broker: config, Ports: map[string]int{node.Client: 0}})
	f.must(err)
	t.Cleanup(n.Kill)
	f.must(n.WaitReady(ctx))
	return f, n
}

func (f *fixture) connect(n *node.Node, user string) (*client.Client, error) {
	c, err := client.Dial(f.ctx, n.Addr(node.Client).String(), client.Credentials(user, "secret"))
	if err == nil {
		f.Cleanup(func() { c.Close() })
	}
	return c, err
}

func TestConnectionsAreLimitedPerUserAndPerNode(t *testing.T) {
	f, n := startNode(t, broker.Config{MaxConnections: 3, MaxUserConnections: 2})
	var first *client.Client
	for i, step := range []struct {
		user     string
		admitted bool
	}{{"ann", true}, {"ann", true}, {"ann", false}, {"bob", true}, {"eve", false}} {
		c, err := f.connect(n, step.user)
		if step.admitted {
			f.must(err)
		} else if f.refusal(err, client.ErrOverloaded, "connections") == 0 {
			t.Errorf("%v is not retryable", err)
		}
		if i == 0 {
			first = c
		}
	}
	f.must(first.Close())
	f.eventually("the closed connection makes room", func() bool { _, err := f.connect(n, "ann"); return err == nil })
}

func TestAnOverloadedNodeShedsNewWorkAndStillServesAcks(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes over a hundred thousand waiting callers to overload a node")
	}
	f, n := startNode(t, broker.Config{})
	c, err := f.connect(n, "")
	f.must(err)
	f.clients = []*client.Client{c}
	f.set(`quotas: {api: {rate: 1000/s}, gate: {rate: 1/d, per: key}}`)
	f.publish("jobs", "", 1)
	taken := make(chan *client.Message, 1)
	go func() {
		_ = c.Consume(f.ctx, "jobs", func(_ context.Context, m *client.Message) error { taken <- m; return nil }, client.ManualAck())
	}()
	m := receive(f, taken)

	// Sessions stand in for the many connections that these callers would come from.
	const perSession, perKey = 20_000, 200
	for session := 0; err == nil; session++ {
		s, connectErr := n.Broker().Connect(f.ctx, auth.Login{})
		f.must(connectErr)
		for i := range perSession {
			s.Acquire(broker.Request(i+1), &broker.Acquire{Quotas: []string{"gate"}, Key: fmt.Sprint(session, "-", i/perKey), N: 1, Wait: time.Hour})
		}
		_, err = c.TryAcquire(f.ctx, "api", 1)
	}
	if f.refusal(err, client.ErrOverloaded, "memory") == 0 {
		t.Errorf("%v is not retryable", err)
	}
	_, err = m.Ack().Wait(f.ctx)
	f.must(err)
}

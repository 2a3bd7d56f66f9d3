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
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/node"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

// applied is the furthest that any node has come in the log, and the term.
func (f *fixture) applied() (index, term uint64) {
	status := clustertest.Get[cluster.Status](f.Fixture, "/v1/cluster")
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
	testkit.Until(f, "the log is at rest", func() bool {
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
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
queues: {jobs: {publish_quota: [bucket], when_full: fail}}
quotas:
  roomy:   {rate: 1000000/s}
  bucket:  {rate: 1/d}
  leaky:   {algorithm: leaky-bucket, rate: 1/d}
  window:  {algorithm: sliding-window, rate: 1/d, per: key}
  pool:    {algorithm: concurrency, limit: 1, max_waiting: 0}
  breaker: {algorithm: breaker, min_calls: 1, window: 1h, open_for: 1h}`)
		f.hold(f.via(0), "bucket,leaky,window,pool")
		f.call(0, "breaker", "", errDown)

		attempts := []func(*client.Client) error{
			func(c *client.Client) error { return c.Acquire(f.Ctx, "leaky", 1) },
			func(c *client.Client) error { return c.Acquire(f.Ctx, "pool", 1) },
			func(c *client.Client) error { return c.Acquire(f.Ctx, "breaker", 1) },
			func(c *client.Client) error { return c.Acquire(f.Ctx, "bucket", 2) },
			func(c *client.Client) error { return c.Acquire(f.Ctx, "roomy,window", 1, client.MaxWait(0)) },
			func(c *client.Client) error { _, err := c.Publish(f.Ctx, "jobs", nil); return err },
		}
		f.expectNothingLogged(func() {
			var flood sync.WaitGroup
			for _, c := range f.clients {
				for i, attempt := range attempts {
					flood.Go(func() {
						for range clustertest.Size(20, 200, 50_000) {
							if refusal, ok := errors.AsType[*client.Error](attempt(c)); !ok || refusal.Limit == "" {
								t.Errorf("attempt %d got %v", i, refusal)
								return
							}
						}
					})
				}
			}
			for i := range 60 {
				f.post(i%3, "/v1/quotas/bucket/acquire", http.StatusTooManyRequests)
				f.post(i%3, "/v1/queues/jobs/messages", http.StatusTooManyRequests)
			}
			flood.Wait()
		})
	})
}

// lone is a node in memory, with settings that sluicetest does not offer.
type lone struct {
	*node.Node
	t    *testing.T
	host *memnet.Host
}

func startLone(t *testing.T, config broker.Config) lone {
	host := new(memnet.Fabric).Host(netip.MustParseAddr("127.0.0.1"))
	alone := cluster.Config{Name: "n1", Dir: t.TempDir(), Network: host, Bind: host.Addr(), Expect: 1, Logger: slog.New(slog.DiscardHandler)}
	n, err := node.Start(node.Config{Cluster: alone, Broker: config, Ports: map[string]int{node.Client: 0}})
	testkit.Must(t, err)
	t.Cleanup(n.Kill)
	testkit.Eventually(t, n.Ready)
	return lone{n, t, host}
}

func (n lone) connect(user string) (*fixture, error) {
	c, err := client.Dial(n.t.Context(), n.Addr(node.Client).String(), client.Dialer(n.host.DialContext), client.Credentials(user, "secret"))
	if err == nil {
		n.t.Cleanup(func() { c.Close() })
	}
	return &fixture{clustertest.Fixture{T: n.t, Ctx: n.t.Context(), Client: c}, []*client.Client{c}}, err
}

func TestConnectionsAreLimitedPerUserAndPerNode(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		n := startLone(t, broker.Config{MaxConnections: 3, MaxUserConnections: 2})
		var first *client.Client
		for i, step := range []struct {
			user     string
			admitted bool
		}{{"ann", true}, {"ann", true}, {"ann", false}, {"bob", true}, {"eve", false}} {
			f, err := n.connect(step.user)
			if step.admitted {
				f.Must(err)
			} else if f.refusal(err, client.ErrOverloaded, "connections") == 0 {
				t.Errorf("%v is not retryable", err)
			}
			if i == 0 {
				first = f.Client
			}
		}
		testkit.Must(t, first.Close())
		testkit.Until(t, "the closed connection makes room", func() bool { _, err := n.connect("ann"); return err == nil })
	})
}

func TestAnOverloadedNodeShedsNewWorkAndStillServesAcks(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		testkit.Long(t, "the hundred thousand waiting callers that it takes to overload a node")
		n := startLone(t, broker.Config{})
		f, err := n.connect("")
		f.Must(err)
		c := f.Client
		f.set(`quotas: {api: {rate: 1000/s}, gate: {rate: 1/d, per: key}}`)
		f.publish("jobs", "", 1)
		taken := make(chan *client.Message, 1)
		go func() {
			_ = c.Consume(f.Ctx, "jobs", func(_ context.Context, m *client.Message) error { taken <- m; return nil }, client.ManualAck())
		}()
		m := testkit.Receive(f, taken)

		// Sessions stand in for the many connections that these callers would come from.
		const perSession, perKey = 20_000, 200
		for session := 0; err == nil; session++ {
			s, connectErr := n.Broker().Connect(f.Ctx, auth.Login{})
			f.Must(connectErr)
			for i := range perSession {
				s.Acquire(broker.Request(i+1), &broker.Acquire{Quotas: []string{"gate"}, Key: fmt.Sprint(session, "-", i/perKey), N: 1, Wait: time.Hour})
			}
			_, err = c.TryAcquire(f.Ctx, "api", 1)
		}
		if f.refusal(err, client.ErrOverloaded, "memory") == 0 {
			t.Errorf("%v is not retryable", err)
		}
		_, err = m.Ack().Wait(f.Ctx)
		f.Must(err)
	})
}

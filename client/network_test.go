package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/testkit"
)

// relay stands between clients and a fixture's first node, and can spoil the network there.
type relay struct {
	*testkit.Relay
	// route lets a client reach the relay as well as the nodes.
	route client.DialOption
}

// newRelay speaks TLS to its clients, if it is given a configuration.
func newRelay(f fixture, config *tls.Config) relay {
	host := new(memnet.Fabric).Host(netip.MustParseAddr("127.0.0.1"))
	listener, err := host.Listen(netip.AddrPortFrom(host.Addr(), 1))
	f.Must(err)
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	r := testkit.NewRelay(f, listener, f.Cluster.DialContext, f.Cluster.Addrs()[0])
	return relay{r, client.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == r.Addr() {
			return host.DialContext(ctx, network, address)
		}
		return f.Cluster.DialContext(ctx, network, address)
	})}
}

// behindRelay returns direct with a client that knows only a relay.
func behindRelay(direct fixture, options ...client.DialOption) (relay, fixture) {
	r := newRelay(direct, nil)
	return r, direct.Dial(r.Addr(), append(options, r.route)...)
}

func TestPublishesWhoseConfirmsWereLostAreStoredOnce(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		direct := setUp(t, "plain")
		r, f := behindRelay(direct)
		r.ToClient.Shut()
		var confirms []*client.Confirm
		for _, body := range []string{"0", "1", "2"} {
			confirm, err := f.Client.PublishAsync(f.Ctx, f.Queue, []byte(body))
			f.Must(err)
			confirms = append(confirms, confirm)
		}
		direct.AwaitInfo(func(q admin.QueueInfo) bool { return q.Ready == 3 })
		r.Cut()
		r.ToClient.Open()

		f.Must(f.Client.Flush(f.Ctx))
		for i, m := range direct.Take(3) {
			if id, err := confirms[i].Wait(f.Ctx); id != m.ID || err != nil {
				t.Errorf("message %d was confirmed as %d, %v", m.ID, id, err)
			}
		}
		awaitEmpty(direct)
	})
}

func TestAcquiresWhoseGrantsWereLostAreChargedOnce(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		direct := setUp(t, "plain")
		r, f := behindRelay(direct)
		r.ToClient.Shut()
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				if _, err := f.Client.TryAcquire(f.Ctx, "user", 1); err != nil {
					t.Error(err)
				}
			})
		}
		time.Sleep(200 * time.Millisecond)
		if _, err := direct.Client.TryAcquire(f.Ctx, "user", 1); !errors.Is(err, client.ErrQuotaExceeded) {
			t.Errorf("with 20 of 20 granted and not yet told: %v", err)
		}
		r.Cut()
		r.ToClient.Open()
		callers.Wait()
		if _, err := f.Client.TryAcquire(f.Ctx, "user", 1); !errors.Is(err, client.ErrQuotaExceeded) {
			t.Errorf("a 21st of 20: %v", err)
		}
	})
}

func TestATransactionCutOffFromItsAnswerIsAllOrNothing(t *testing.T) {
	t.Parallel()
	for name, arrives := range map[string]bool{"it arrived": true, "it did not": false} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				direct := setUp(t, "plain")
				r, f := behindRelay(direct)
				f.Number(1)
				held := make(chan *client.Message, 2)
				stop := f.Consume(into(held), client.ManualAck())
				tx, out := f.Client.Begin(), direct
				out.Queue = unique("plain")
				tx.Publish(out.Queue, nil)
				tx.Ack(testkit.Receive(f, held))

				gate := &r.ToServer
				if arrives {
					gate = &r.ToClient
				}
				gate.Shut()
				result := make(chan error, 1)
				go func() { result <- tx.Commit(f.Ctx) }()
				if arrives {
					out.AwaitInfo(func(q admin.QueueInfo) bool { return q.Ready == 1 })
				} else {
					time.Sleep(50 * time.Millisecond)
				}
				r.Cut()
				gate.Open()

				if arrives {
					f.Must(testkit.Receive(f, result))
					awaitEmpty(direct)
				} else {
					testkit.ErrorIs(f, testkit.Receive(f, result), client.ErrLeaseExpired)
					tx.Publish(out.Queue, nil)
					tx.Ack(testkit.Receive(f, held))
					f.Must(tx.Commit(f.Ctx))
				}
				out.AwaitInfo(func(q admin.QueueInfo) bool { return q.Published == 1 })
				stop()
			})
		})
	}
}

func TestAFrozenNodeIsLeftForAnother(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUpOnThree(t, "plain")
		r := newRelay(f, nil)
		f = f.Dial(r.Addr()+","+f.Cluster.Addrs()[1], r.route)
		r.ToServer.Shut()
		defer r.ToServer.Open()
		// A heartbeat timeout would take 15 s, and by then the publish would have failed.
		ctx, cancel := context.WithTimeout(f.Ctx, 3*time.Second)
		defer cancel()
		_, err := f.Client.Publish(ctx, f.Queue, []byte("0"))
		f.Must(err)
		counting(f, 0, f.Take(1))
	})
}

func TestAStallWithNowhereBetterToGoCostsNoLease(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r, f := behindRelay(setUp(t, "plain"))
		f.Number(1)
		held := make(chan *client.Message, 2)
		stop := f.Consume(into(held), client.ManualAck())
		m := testkit.Receive(f, held)

		// The relay holds up the old connection, and drops the second that the client then tries.
		r.ToClient.Shut()
		testkit.Until(f, "the client tries again", func() bool { return r.Accepted() > 1 })
		r.Refuse()
		r.CutAfter(1)
		r.ToClient.Open()

		_, err := m.Ack().Wait(f.Ctx)
		f.Must(err)
		stop()
	})
}

func TestWithNoNodeCallsFailAndSayWhetherTheyMayHaveHadEffect(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r, f := behindRelay(setUp(t, "plain"), client.GiveUpAfter(2*time.Second))
		r.ToClient.Shut()
		sent, err := f.Client.PublishAsync(f.Ctx, f.Queue, nil)
		f.Must(err)
		r.Refuse()
		r.Cut()
		r.ToClient.Open()
		_, err = sent.Wait(f.Ctx)
		testkit.ErrorIs(f, err, client.ErrOutcomeUnknown)

		_, err = f.Client.Publish(f.Ctx, f.Queue, nil)
		testkit.ErrorIs(f, err, client.ErrUnavailable)
		_, err = f.Client.TryAcquire(f.Ctx, "paced", 1)
		testkit.ErrorIs(f, err, client.ErrUnavailable)
		_, err = client.Dial(f.Ctx, r.Addr(), r.route)
		if testkit.ErrorIs(f, err, client.ErrUnavailable); !strings.Contains(err.Error(), r.Addr()) {
			t.Errorf("the error does not name the node: %v", err)
		}
	})
}

func TestTLSChecksTheNodesCertificate(t *testing.T) {
	f := setUpOnSockets(t, "plain")
	source := httptest.NewTLSServer(nil) // only for its certificate and its roots
	defer source.Close()
	r := newRelay(f, source.TLS)
	if _, err := client.Dial(f.Ctx, "sluices://"+r.Addr(), r.route); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with an unknown authority: %v", err)
	}
	f = f.Dial("sluices://"+r.Addr(), r.route, client.TLS(source.Client().Transport.(*http.Transport).TLSClientConfig))
	f.Number(1)
	f.Take(1)
}

func TestDialingTheWrongPortSaysSo(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		_, err := client.Dial(f.Ctx, f.Cluster.Nodes()[0].AddrOf("http"), client.Dialer(f.Cluster.DialContext))
		if testkit.ErrorIs(f, err, client.ErrUnavailable); !strings.Contains(err.Error(), "check the port") {
			t.Errorf("got %v", err)
		}
	})
}

// Each call ends as done, not done or unknown, and the first two are never wrong.
func TestNoOutcomeIsMisreportedWhileConnectionsKeepBreaking(t *testing.T) {
	// On the real clock, since work must take time for a deadline or a cut to fall within it.
	direct := setUpOnSockets(t, "plain")
	r, f := behindRelay(direct)
	var received sync.Map
	stop := f.Consume(func(_ context.Context, m *client.Message) error {
		if id, again := received.LoadOrStore(string(m.Body), m.ID); again && id != m.ID {
			t.Errorf("%s was stored twice", m.Body)
		}
		return nil
	}, client.ConcurrencyRange(1, 16))

	var outcomes sync.Map
	breaking, done := context.WithCancel(f.Ctx)
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for n := 0; breaking.Err() == nil; n++ {
				body := fmt.Sprint(caller, "-", n)
				ctx, cancel := context.WithTimeout(f.Ctx, time.Duration(1<<(n%8*3))*time.Microsecond)
				var err error
				if n%3 == 0 {
					tx := f.Client.Begin()
					tx.Publish(f.Queue, []byte(body))
					err = tx.Commit(ctx)
				} else {
					_, err = f.Client.Publish(ctx, f.Queue, []byte(body))
				}
				cancel()
				outcomes.Store(body, err)
			}
		})
	}
	for range 15 {
		time.Sleep(80 * time.Millisecond)
		r.Cut()
	}
	done()
	callers.Wait()
	f.Number(1)
	awaitEmpty(direct)
	stop()

	outcomes.Range(func(body, outcome any) bool {
		err, _ := outcome.(error)
		if _, stored := received.Load(body); stored != (err == nil) && !errors.Is(err, client.ErrOutcomeUnknown) {
			t.Errorf("%s: stored is %t, but the call returned %v", body, stored, err)
		}
		return true
	})
}

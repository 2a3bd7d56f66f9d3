package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/ports"
)

// relay stands between a client and a real node, and can spoil the network there.
type relay struct {
	listener net.Listener
	accepted atomic.Int64
	// While a gate is locked, nothing passes in its direction.
	toNode, toClient sync.RWMutex

	mu    sync.Mutex
	conns []net.Conn
}

func newRelay(t *testing.T, node string, config *tls.Config) *relay {
	listener, err := net.Listen("tcp", ports.ForTest(t).String())
	if err != nil {
		t.Fatal(err)
	}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	r := &relay{listener: listener}
	t.Cleanup(r.close)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", node)
			if err != nil {
				near.Close()
				continue
			}
			r.accepted.Add(1)
			r.mu.Lock()
			r.conns = append(r.conns, near, far)
			r.mu.Unlock()
			go pass(far, near, &r.toNode)
			go pass(near, far, &r.toClient)
		}
	}()
	return r
}

type gated struct {
	io.Writer
	gate *sync.RWMutex
}

func (g gated) Write(p []byte) (int, error) {
	g.gate.RLock()
	defer g.gate.RUnlock()
	return g.Writer.Write(p)
}

func pass(to, from net.Conn, gate *sync.RWMutex) {
	_, _ = io.Copy(gated{to, gate}, from)
	to.Close()
}

func (r *relay) addr() string { return r.listener.Addr().String() }

func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
}

func (r *relay) close() {
	r.listener.Close()
	r.cut()
}

// behindRelay returns a client that starts on a relay, and one that does not.
func behindRelay(t *testing.T, fallback string, options ...client.DialOption) (r *relay, f, direct *fixture) {
	direct = setUp(t, "plain")
	r = newRelay(t, shared.Nodes()[0].Addr(), nil)
	return r, direct.through(r.addr()+fallback, options...), direct
}

func TestPublishesWhoseConfirmsWereLostAreStoredOnce(t *testing.T) {
	r, f, direct := behindRelay(t, "")
	r.toClient.Lock()
	var confirms []*client.Confirm
	for _, body := range []string{"0", "1", "2"} {
		confirm, err := f.c.PublishAsync(f.ctx, f.queue, []byte(body))
		f.ok(err)
		confirms = append(confirms, confirm)
	}
	direct.expect(func(c counts) bool { return c.Ready == 3 })
	r.cut()
	r.toClient.Unlock()

	f.ok(f.c.Flush(f.ctx))
	for i, m := range direct.take(f.queue, 3) {
		if id, err := confirms[i].Wait(f.ctx); id != m.ID || err != nil {
			t.Errorf("message %d was confirmed as %d, %v", m.ID, id, err)
		}
	}
	direct.expectEmpty()
}

func TestATransactionCutOffFromItsAnswerIsAllOrNothing(t *testing.T) {
	for name, arrives := range map[string]bool{"it arrived": true, "it did not": false} {
		t.Run(name, func(t *testing.T) {
			r, f, direct := behindRelay(t, "")
			f.fill(1)
			held := make(chan *client.Message, 2)
			stop := f.consume(into(held), client.ManualAck())
			tx, out := f.c.Begin(), *direct
			out.queue = unique("plain")
			tx.Publish(out.queue, nil)
			tx.Ack(receive(f, held))

			gate := &r.toNode
			if arrives {
				gate = &r.toClient
			}
			gate.Lock()
			result := make(chan error, 1)
			go func() { result <- tx.Commit(f.ctx) }()
			if arrives {
				out.expect(func(c counts) bool { return c.Ready == 1 })
			} else {
				time.Sleep(50 * time.Millisecond)
			}
			r.cut()
			gate.Unlock()

			if arrives {
				f.ok(receive(f, result))
				direct.expectEmpty()
			} else {
				f.is(receive(f, result), client.ErrLeaseExpired)
				tx.Publish(out.queue, nil)
				tx.Ack(receive(f, held))
				f.ok(tx.Commit(f.ctx))
			}
			out.expect(func(c counts) bool { return c.Published == 1 })
			f.ok(stop())
		})
	}
}

func TestAFrozenNodeIsLeftForAnother(t *testing.T) {
	r, f, _ := behindRelay(t, ","+shared.Nodes()[1].Addr())
	r.toNode.Lock()
	defer r.toNode.Unlock()
	// A heartbeat timeout would take 15 s, and by then the publish would have failed.
	ctx, cancel := context.WithTimeout(f.ctx, 14*time.Second)
	defer cancel()
	_, err := f.c.Publish(ctx, f.queue, []byte("0"))
	f.ok(err)
	f.counting(0, f.take(f.queue, 1))
}

func TestAStallWithNowhereBetterToGoCostsNoLease(t *testing.T) {
	r, f, _ := behindRelay(t, "")
	f.fill(1)
	held := make(chan *client.Message, 2)
	stop := f.consume(into(held), client.ManualAck())
	m := receive(f, held)

	// The relay holds up the old connection, and drops the second that the client then tries.
	r.toClient.Lock()
	for r.accepted.Load() < 2 && f.ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	r.listener.Close()
	r.mu.Lock()
	for _, conn := range r.conns[2:] {
		conn.Close()
	}
	r.mu.Unlock()
	r.toClient.Unlock()

	_, err := m.Ack().Wait(f.ctx)
	f.ok(errors.Join(err, stop()))
}

func TestWithNoNodeCallsFailAndSayWhetherTheyMayHaveHadEffect(t *testing.T) {
	r, f, _ := behindRelay(t, "", client.GiveUpAfter(2*time.Second))
	r.toClient.Lock()
	sent, err := f.c.PublishAsync(f.ctx, f.queue, nil)
	f.ok(err)
	r.close()
	r.toClient.Unlock()
	_, err = sent.Wait(f.ctx)
	f.is(err, client.ErrOutcomeUnknown)

	_, err = f.c.Publish(f.ctx, f.queue, nil)
	f.is(err, client.ErrUnavailable)
	_, err = f.c.TryAcquire(f.ctx, "paced", 1)
	f.is(err, client.ErrUnavailable)
	_, err = client.Dial(f.ctx, r.addr())
	if f.is(err, client.ErrUnavailable); !strings.Contains(err.Error(), r.addr()) {
		t.Errorf("the error does not name the node: %v", err)
	}
}

func TestTLSChecksTheNodesCertificate(t *testing.T) {
	f := setUp(t, "plain")
	source := httptest.NewTLSServer(nil) // only for its certificate and its roots
	defer source.Close()
	r := newRelay(t, shared.Nodes()[0].Addr(), source.TLS)
	if _, err := client.Dial(f.ctx, "sluices://"+r.addr()); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with an unknown authority: %v", err)
	}
	f = f.through("sluices://"+r.addr(), client.TLS(source.Client().Transport.(*http.Transport).TLSClientConfig))
	f.fill(1)
	f.take(f.queue, 1)
}

func TestDialingTheWrongPortSaysSo(t *testing.T) {
	f := setUp(t, "plain")
	_, err := client.Dial(f.ctx, strings.TrimPrefix(shared.URL(), "http://"))
	if f.is(err, client.ErrUnavailable); !strings.Contains(err.Error(), "check the port") {
		t.Errorf("got %v", err)
	}
}

// Each call ends as done, not done or unknown, and the first two are never wrong.
func TestNoOutcomeIsMisreportedWhileConnectionsKeepBreaking(t *testing.T) {
	r, f, direct := behindRelay(t, "")
	var received sync.Map
	stop := f.consume(func(_ context.Context, m *client.Message) error {
		if id, again := received.LoadOrStore(string(m.Body), m.ID); again && id != m.ID {
			t.Errorf("%s was stored twice", m.Body)
		}
		return nil
	}, client.ConcurrencyRange(1, 16))

	var outcomes sync.Map
	breaking, done := context.WithCancel(f.ctx)
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for n := 0; breaking.Err() == nil; n++ {
				body := fmt.Sprint(caller, "-", n)
				ctx, cancel := context.WithTimeout(f.ctx, time.Duration(1<<(n%8*3))*time.Microsecond)
				var err error
				if n%3 == 0 {
					tx := f.c.Begin()
					tx.Publish(f.queue, []byte(body))
					err = tx.Commit(ctx)
				} else {
					_, err = f.c.Publish(ctx, f.queue, []byte(body))
				}
				cancel()
				outcomes.Store(body, err)
			}
		})
	}
	for range 15 {
		time.Sleep(80 * time.Millisecond)
		r.cut()
	}
	done()
	callers.Wait()
	f.fill(1)
	direct.expectEmpty()
	f.ok(stop())

	outcomes.Range(func(body, outcome any) bool {
		err, _ := outcome.(error)
		if _, stored := received.Load(body); stored != (err == nil) && !errors.Is(err, client.ErrOutcomeUnknown) {
			t.Errorf("%s: stored is %t, but the call returned %v", body, stored, err)
		}
		return true
	})
}

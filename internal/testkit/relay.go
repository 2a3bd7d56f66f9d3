package testkit

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Dial has the shape of net.Dialer's DialContext.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Relay stands between clients and one server, and can hold up or break their connections.
type Relay struct {
	ToServer, ToClient Gate

	listener net.Listener

	mu sync.Mutex
	// pairs has both connections of each client, in the order of their arrival.
	pairs [][2]net.Conn
}

// NewRelay passes what listener accepts on to server, until the test ends.
func NewRelay(t testing.TB, listener net.Listener, dial Dial, server string) *Relay {
	r := &Relay{listener: listener}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := dial(t.Context(), "tcp", server); err != nil {
				near.Close()
			} else {
				r.join(near, far)
			}
		}
	})
	t.Cleanup(func() {
		r.Refuse()
		accepting.Wait()
		r.Cut()
		r.ToServer.Open()
		r.ToClient.Open()
	})
	return r
}

func (r *Relay) join(near, far net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pairs = append(r.pairs, [2]net.Conn{near, far})
	go r.ToServer.pass(far, near)
	go r.ToClient.pass(near, far)
}

// Addr is what clients dial in place of the server.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Accepted is how many clients have been passed on.
func (r *Relay) Accepted() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.pairs)
}

// Refuse stops listening, and leaves the connections as they are.
func (r *Relay) Refuse() { r.listener.Close() }

// Cut breaks every connection. What waits at a gate is lost.
func (r *Relay) Cut() { r.CutAfter(0) }

// CutAfter is Cut, but spares the first few clients that were accepted.
func (r *Relay) CutAfter(spared int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, pair := range r.pairs[spared:] {
		pair[0].Close()
		pair[1].Close()
	}
}

// Gate is one direction of a [Relay]. It starts open.
type Gate struct {
	mu sync.Mutex
	// opened is nil unless the gate is shut. Fake time would stand still for those who waited on a mutex.
	opened chan struct{}
}

// Shut lets nothing more pass until Open.
func (g *Gate) Shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened == nil {
		g.opened = make(chan struct{})
	}
}

// Open undoes Shut.
func (g *Gate) Open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

func (g *Gate) pass(to, from net.Conn) {
	_, _ = io.Copy(gated{to, g}, from) // either side may break off
	to.Close()
}

type gated struct {
	io.Writer
	gate *Gate
}

func (w gated) Write(p []byte) (int, error) {
	w.gate.mu.Lock()
	opened := w.gate.opened
	w.gate.mu.Unlock()
	if opened != nil {
		<-opened
	}
	return w.Writer.Write(p)
}

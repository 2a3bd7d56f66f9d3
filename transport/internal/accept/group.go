package accept

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"
)

// pause follows a failed accept, as when the process is out of descriptors.
const pause = 100 * time.Millisecond

// Group is one server's listeners, connections and goroutines.
type Group struct {
	logger  *slog.Logger
	life    context.Context
	running sync.WaitGroup

	mu  sync.Mutex // keeps Serve from starting while Close waits
	end context.CancelFunc
}

// NewGroup makes a group that lasts until Close.
func NewGroup(logger *slog.Logger) *Group {
	life, end := context.WithCancel(context.Background())
	return &Group{logger: logger, life: life, end: end}
}

// Context ends with Close.
func (g *Group) Context() context.Context { return g.life }

// Serve runs handle for each connection until Close, and then returns nil. It closes the
// listener. A handler closes its own connection, unless Close does so first.
func (g *Group) Serve(listener net.Listener, handle func(net.Conn)) error {
	if !g.enter() {
		_ = listener.Close()
		return nil
	}
	defer g.running.Done()
	defer func() { _ = listener.Close() }()
	defer context.AfterFunc(g.life, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			g.Go(func() {
				defer context.AfterFunc(g.life, func() { _ = conn.Close() })()
				handle(conn)
			})
		case g.life.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			g.logger.Warn("cannot accept a connection", "listener", listener.Addr(), "error", err)
			time.Sleep(pause)
		}
	}
}

func (g *Group) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life.Err() != nil {
		return false
	}
	g.running.Add(1)
	return true
}

// Go starts a goroutine that Close waits for. Only one of the group's own may call it.
func (g *Group) Go(f func()) { g.running.Go(f) }

// Close ends the listeners and connections at once, and waits for their goroutines.
func (g *Group) Close() {
	g.mu.Lock()
	g.end()
	g.mu.Unlock()
	g.running.Wait()
}

package socket

import (
	"context"
	"io"
	"net"
	"time"
)

// FarewellTimeout is how long a closing connection waits for the client to read its last frame.
const FarewellTimeout = time.Second

// Conn is a client's connection. One goroutine reads, and any may write or end it.
type Conn struct {
	reader
	writer

	raw      net.Conn
	ctx      context.Context
	cancel   context.CancelFunc
	lobby    *lobby
	stranger stranger
}

func newConn(s *Server, raw net.Conn) *Conn {
	c := &Conn{raw: raw, lobby: &s.lobby}
	c.ctx, c.cancel = context.WithCancel(s.life)
	c.reader = reader{raw: raw, ctx: c.ctx, frames: s.config.Frames}
	c.writer = writer{raw: raw, failed: c.Hangup, born: time.Now(), busy: make(chan struct{}, 1)}
	c.stranger.evict = c.Hangup
	return c
}

// Context ends once nothing more will be read from the client.
func (c *Conn) Context() context.Context { return c.ctx }

// LocalAddr is the address that the client connected to.
func (c *Conn) LocalAddr() net.Addr { return c.raw.LocalAddr() }

// RemoteAddr is the client's address.
func (c *Conn) RemoteAddr() net.Addr { return c.raw.RemoteAddr() }

// LoggedIn spares the connection from eviction: the broker's limits now count it.
func (c *Conn) LoggedIn() { c.lobby.leave(&c.stranger) }

// LoggedOut undoes LoggedIn, for a connection that outlives its session.
func (c *Conn) LoggedOut() { c.lobby.enter(&c.stranger) }

// Hangup makes the reader fail, so that the handler returns and the connection closes in good
// order. It does not block.
func (c *Conn) Hangup() {
	c.cancel()
	_ = c.raw.SetReadDeadline(time.Now()) // fails only if it is closed already
}

// Abort closes the connection at once, whatever is blocked on it.
func (c *Conn) Abort() {
	c.cancel()
	_ = c.raw.Close()
}

// Farewell writes the last frame, and aborts after FarewellTimeout whether or not the client
// has read it.
func (c *Conn) Farewell(last []byte) {
	time.AfterFunc(FarewellTimeout, c.Abort)
	_ = c.finish(last) // the connection ends either way
}

// close sends what is queued, and reads on for a moment. Closing with input unread would reset
// the connection, and the client might lose the last frame.
func (c *Conn) close() {
	defer c.raw.Close()
	c.cancel()
	c.ReleaseMemory()
	if c.finish(nil) == nil && c.raw.SetReadDeadline(time.Now().Add(FarewellTimeout)) == nil {
		_, _ = io.Copy(io.Discard, c.raw) // the connection ends either way
	}
}

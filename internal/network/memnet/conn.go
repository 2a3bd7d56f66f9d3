package memnet

import (
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// conn is one end of a stream.
type conn struct {
	mu            *sync.Mutex // the fabric's
	host          *Host
	local, remote netip.AddrPort
	in, out       *pipe

	readBy, writeBy deadline
	// writing keeps a second Write from putting its bytes among those of one that waits.
	writing bool
	closed  bool
}

func newStream(dialer, listener *Host, from, to netip.AddrPort) (dialed, accepted *conn) {
	f := dialer.fabric
	there, back := newPipe(f, link{from.Addr(), to.Addr()}), newPipe(f, link{to.Addr(), from.Addr()})
	dialed = &conn{mu: &f.mu, host: dialer, local: from, remote: to, in: back, out: there}
	accepted = &conn{mu: &f.mu, host: listener, local: to, remote: from, in: there, out: back}
	put(&dialer.conns, dialed, struct{}{})
	put(&listener.conns, accepted, struct{}{})
	return dialed, accepted
}

func (c *conn) Read(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, c.failure("read", net.ErrClosed)
		case c.readBy.passed():
			return 0, c.failure("read", os.ErrDeadlineExceeded)
		case c.in.readable > 0 || len(b) == 0:
			return c.in.read(b), nil
		case c.in.ended:
			return 0, io.EOF
		}
		c.readBy.wait(&c.in.changed)
	}
}

func (c *conn) Write(b []byte) (written int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.writing {
		c.out.changed.Wait() // whatever should end this Write ends that one first
	}
	c.writing = true
	defer func() {
		c.writing = false
		c.out.changed.Broadcast()
	}()
	for {
		switch {
		case c.closed:
			return written, c.failure("write", net.ErrClosed)
		case c.writeBy.passed():
			return written, c.failure("write", os.ErrDeadlineExceeded)
		case c.out.writerClosed || c.out.broken:
			return written, c.failure("write", syscall.EPIPE)
		}
		if written += c.out.write(b[written:]); written == len(b) {
			return written, nil
		}
		c.writeBy.wait(&c.out.changed)
	}
}

// CloseWrite lets the other end read to the end of what was written, and then io.EOF.
func (c *conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.failure("close", net.ErrClosed)
	}
	c.out.writerClosed = true
	c.out.deliver()
	return nil
}

func (c *conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.failure("close", net.ErrClosed)
	}
	c.close()
	return nil
}

func (c *conn) close() {
	delete(c.host.conns, c)
	c.closed, c.out.writerClosed, c.in.readerClosed = true, true, true
	c.out.deliver()
	c.in.deliver()
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

func (c *conn) SetDeadline(at time.Time) error {
	c.readBy.set(at, &c.in.changed)
	return c.SetWriteDeadline(at)
}

func (c *conn) SetReadDeadline(at time.Time) error {
	c.readBy.set(at, &c.in.changed)
	return nil
}

func (c *conn) SetWriteDeadline(at time.Time) error {
	c.writeBy.set(at, &c.out.changed)
	return nil
}

func (c *conn) failure(op string, cause error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: cause}
}

package peer

import (
	"bufio"
	"crypto/tls"
	"net"
	"os"
	"sync"
	"time"

	"github.com/sluicemq/sluice/cluster/faults"
)

const (
	// writeIdle is how long a peer may take to accept one chunk.
	writeIdle = 10 * time.Second
	// chunkBytes is the most that goes to the socket in one system call.
	chunkBytes = 128 << 10
	readBytes  = 64 << 10
)

// Conn is an authenticated connection to another node. One goroutine may read while
// another writes. A write that makes no progress fails, whatever the deadline.
type Conn struct {
	net.Conn // the TLS layer
	// Remote is the node at the other end.
	Remote Identity

	link     *Link
	socket   *socket
	readIdle time.Duration
	// replicates is guarded by the link's mutex.
	replicates bool
}

// SetReadIdle makes every later Read fail after d of silence.
func (c *Conn) SetReadIdle(d time.Duration) { c.readIdle = d }

func (c *Conn) Read(p []byte) (int, error) {
	if c.readIdle > 0 {
		if err := c.SetReadDeadline(time.Now().Add(c.readIdle)); err != nil {
			return 0, err
		}
	}
	return c.Conn.Read(p)
}

func (c *Conn) Write(p []byte) (written int, err error) {
	for written < len(p) {
		if err := c.hinder(); err != nil {
			return written, err
		}
		chunk := p[written:min(len(p), written+chunkBytes)]
		c.socket.cork()
		_, err := c.Conn.Write(chunk)
		if flushErr := c.socket.uncork(); err == nil {
			err = flushErr
		}
		if err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

// hinder holds a write back for as long as a test drops or delays this direction.
func (c *Conn) hinder() error {
	const retransmit = 20 * time.Millisecond
	for waited := time.Duration(0); waited < writeIdle; waited += retransmit {
		delay, drop := faults.Link(c.link.config.Name, c.Remote.Name)
		if !drop {
			time.Sleep(delay)
			return nil
		}
		if !c.link.holds(c) {
			return net.ErrClosed
		}
		time.Sleep(retransmit)
	}
	return os.ErrDeadlineExceeded
}

// Close closes the socket without TLS's farewell, which could block on a frozen peer.
func (c *Conn) Close() error {
	c.link.forget(c)
	return c.socket.Close()
}

func (c *Conn) tls() *tls.Conn { return c.Conn.(*tls.Conn) }

// socket lies under TLS, which would otherwise make a system call for each 16 KiB record.
type socket struct {
	net.Conn
	reader *bufio.Reader

	// TLS also writes from Read, to send an alert. Only the writers of this one connection wait for
	// mu, as they do for the mutex that crypto/tls holds across its own writes.
	mu     sync.Mutex
	corked bool
	held   []byte
}

func newSocket(conn net.Conn) *socket { return &socket{Conn: conn} }

// widen starts to buffer reads. A stranger is not given the memory.
func (s *socket) widen() { s.reader = bufio.NewReaderSize(s.Conn, readBytes) }

func (s *socket) Read(p []byte) (int, error) {
	if s.reader == nil {
		return s.Conn.Read(p)
	}
	return s.reader.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.corked {
		return s.Conn.Write(p)
	}
	s.held = append(s.held, p...)
	return len(p), nil
}

func (s *socket) cork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = true
}

func (s *socket) uncork() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.held
	s.corked, s.held = false, held[:0]
	if err := s.SetWriteDeadline(time.Now().Add(writeIdle)); err != nil {
		return err
	}
	_, err := s.Conn.Write(held)
	return err
}

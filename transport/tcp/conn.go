package tcp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/accept"
	"github.com/sluicemq/sluice/transport/wire"
)

const (
	helloTimeout = 5 * time.Second
	maxHello     = 4 << 10

	defaultHeartbeat = 5 * time.Second
	minHeartbeat     = 100 * time.Millisecond
	maxHeartbeat     = time.Minute

	// writeChunk is how much a client must read within each timeout.
	writeChunk = 256 << 10
	// farewellTimeout bounds the effort to tell a client why its connection ends.
	farewellTimeout = time.Second
)

// conn is one client. It has a goroutine that reads frames and one that writes events.
type conn struct {
	server  *Server
	socket  net.Conn
	reader  *wire.Reader
	login   auth.Login
	session *broker.Session

	// timeout is how long the client may send nothing, or read nothing.
	timeout time.Duration
	// deadline, unless zero, is when the frame being read must be complete.
	deadline time.Time
	// requests has a token for each request frame that is not answered yet.
	requests chan struct{}

	writing sync.Mutex
	ending  sync.Once
}

func (s *Server) serve(socket net.Conn) {
	stranger := &accept.Stranger{Evict: func() { go socket.Close() }} // closing TLS may block
	s.lobby.Enter(stranger)
	c := &conn{server: s, socket: socket, timeout: helloTimeout, deadline: time.Now().Add(helloTimeout)}
	c.requests = make(chan struct{}, maxConnRequests)
	c.reader = wire.NewReader(c)
	ctx, cancel := context.WithCancel(s.group.Context())
	defer cancel()
	context.AfterFunc(ctx, func() { _ = socket.Close() })

	if err := c.greet(ctx); err != nil {
		c.end(err)
		c.linger()
		s.lobby.Leave(stranger)
		return
	}
	s.lobby.Leave(stranger)
	s.group.Go(func() { c.end(c.writeEvents(ctx)) })
	c.end(c.readFrames(ctx))
	c.linger()
}

func (c *conn) greet(ctx context.Context) error {
	size, err := c.reader.Next()
	if err != nil {
		return err
	}
	if size > maxHello {
		return refusal.New(refusal.BadRequest, "this is Sluice's client port, and a first frame of %d bytes is no hello; "+
			"send a 4-byte big-endian length and a msgpack map, or use the port of your protocol", size)
	}
	op, err := c.reader.Load()
	if err != nil {
		return err
	}
	if op != wire.OpHello {
		return refusal.New(refusal.BadRequest, "the first frame is %.40q; start with hello", op)
	}
	var hello wire.Hello
	if err := c.reader.Decode(&hello); err != nil {
		return refusal.New(refusal.BadRequest, "hello: %v", err)
	}
	if hello.Version < wire.OldestVersion {
		return refusal.New(refusal.BadRequest, "hello asks for protocol version %d; the oldest that this node speaks is %d", hello.Version, wire.OldestVersion)
	}

	c.login = auth.Login{
		User: hello.User, Password: hello.Password, ClientName: hello.Name, Inspect: hello.Inspect,
		Protocol: "tcp", Remote: c.socket.RemoteAddr().String(),
	}
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	session, err := c.server.Broker.Connect(ctx, c.login)
	if err != nil {
		return err
	}
	heartbeat := defaultHeartbeat
	if hello.Heartbeat > 0 {
		heartbeat = min(max(hello.Heartbeat, minHeartbeat), maxHeartbeat)
	}
	c.session, c.timeout, c.deadline = session, wire.MissedHeartbeats*heartbeat, time.Time{}
	return c.send(&wire.Welcome{
		Version: min(hello.Version, wire.Version), Heartbeat: heartbeat, Window: broker.InitialWindow,
		MaxMessage: c.server.Broker.MaxMessage(), MaxFrame: c.server.maxFrame(), MaxRequests: broker.MaxRequests,
	})
}

// end closes the session, and tells the client why if there is a reason to give. The socket
// is closed a little later at most, whatever is blocked on it.
func (c *conn) end(cause error) {
	c.ending.Do(func() {
		if c.session != nil {
			c.session.Close()
		}
		refused := c.explain(cause)
		if refused == nil {
			_ = c.socket.Close()
			return
		}
		c.server.log().Debug("ending a connection", "remote", c.socket.RemoteAddr(), "code", refused.Code, "why", refused.Message)
		time.AfterFunc(farewellTimeout, func() { _ = c.socket.Close() })
		_ = c.send(&wire.Close{Refusal: refusalFrame(refused)})
		if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	})
}

func (c *conn) explain(cause error) *refusal.Error {
	if refused, ok := errors.AsType[*refusal.Error](cause); ok {
		return refused
	}
	switch {
	case errors.Is(cause, wire.ErrMalformed):
		return refusal.New(refusal.BadRequest, "%v", cause)
	case errors.Is(cause, errTooSlow):
		return refusal.New(refusal.BadRequest, "%v; send whole frames promptly, and a ping every heartbeat period", cause)
	default:
		return nil
	}
}

// linger reads until the socket closes. Closing it with input unread would reset the
// connection, and the client might lose the close frame.
func (c *conn) linger() {
	_ = c.socket.SetReadDeadline(time.Now().Add(farewellTimeout))
	_, _ = io.Copy(io.Discard, c.socket)
}

var errTooSlow = errors.New("the client was silent or slow for too long")

// Read is the socket as the frame reader sees it.
func (c *conn) Read(p []byte) (int, error) {
	deadline := time.Now().Add(c.timeout)
	if !c.deadline.IsZero() && c.deadline.Before(deadline) {
		deadline = c.deadline
	}
	if err := c.socket.SetReadDeadline(deadline); err != nil {
		return 0, err
	}
	n, err := c.socket.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errTooSlow
	}
	return n, err
}

func (c *conn) send(f wire.Frame) error {
	out := wire.NewBuffer()
	out.Add(f)
	return c.flush(out)
}

// flush writes out and frees it.
func (c *conn) flush(out *wire.Buffer) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.write(out)
}

// pong is skipped while something else is being written: that is as good a sign of life,
// and the reader need not wait behind it.
func (c *conn) pong() error {
	if !c.writing.TryLock() {
		return nil
	}
	defer c.writing.Unlock()
	out := wire.NewBuffer()
	out.Add(&wire.Pong{})
	return c.write(out)
}

func (c *conn) write(out *wire.Buffer) error {
	defer out.Free()
	for data := out.Bytes(); len(data) > 0; {
		_ = c.socket.SetWriteDeadline(time.Now().Add(c.timeout))
		n, err := c.socket.Write(data[:min(len(data), writeChunk)])
		if err != nil {
			_ = c.socket.Close() // nothing may follow half a frame
			return err
		}
		data = data[n:]
	}
	return nil
}

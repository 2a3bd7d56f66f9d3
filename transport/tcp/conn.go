package tcp

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/socket"
	"github.com/sluicemq/sluice/transport/wire"
)

const (
	helloTimeout = 5 * time.Second
	maxHello     = 4 << 10

	defaultHeartbeat = 5 * time.Second
	minHeartbeat     = 100 * time.Millisecond
	maxHeartbeat     = time.Minute
)

// conn is one client. It has a goroutine that reads frames and one that writes events.
type conn struct {
	server  *Server
	socket  *socket.Conn
	reader  *wire.Reader
	login   auth.Login
	session *broker.Session

	// timeout is how long the client may send nothing, or read nothing.
	timeout time.Duration
	// requests has a token for each request frame that is not answered yet.
	requests chan struct{}

	ending atomic.Bool
	ended  chan struct{}
}

func (s *Server) serve(accepted *socket.Conn) {
	c := &conn{
		server: s, socket: accepted, reader: wire.NewReader(accepted),
		requests: make(chan struct{}, maxConnRequests), ended: make(chan struct{}),
	}
	c.reader.ReadLarge = accepted.ReadFrame
	if err := c.greet(); err != nil {
		c.end(err)
		return
	}
	c.socket.LoggedIn()
	s.sockets.Go(func() { c.end(c.writeEvents()) })
	c.end(c.readFrames())
}

func (c *conn) greet() error {
	deadline := time.Now().Add(helloTimeout)
	c.socket.SetReadLimit(socket.ReadLimit{Deadline: deadline})
	c.socket.SetWriteTimeout(helloTimeout)
	op, err := c.loadOpening()
	if err == nil && op == wire.OpIdentify && c.server.Directory != nil {
		cluster, _, _ := c.server.Directory.Directory()
		if err = c.send(&wire.Identity{Cluster: cluster}); err == nil {
			op, err = c.loadOpening()
		}
	}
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
	ctx, cancel := context.WithDeadline(c.socket.Context(), deadline)
	defer cancel()
	session, err := c.server.Broker.Connect(ctx, c.login)
	if err != nil {
		return err
	}
	session.Introduce("")
	heartbeat := defaultHeartbeat
	if hello.Heartbeat > 0 {
		heartbeat = min(max(hello.Heartbeat, minHeartbeat), maxHeartbeat)
	}
	c.session, c.timeout = session, wire.MissedHeartbeats*heartbeat
	c.socket.SetReadLimit(socket.ReadLimit{Silence: c.timeout})
	c.socket.SetWriteTimeout(c.timeout)
	err = c.send(&wire.Welcome{
		Version: min(hello.Version, wire.Version), Heartbeat: heartbeat, Window: broker.InitialWindow,
		MaxMessage: c.server.Broker.MaxMessage(), MaxFrame: c.server.maxFrame(), MaxRequests: broker.MaxRequests,
	})
	if err != nil || !hello.Discover || c.server.Directory == nil {
		return err
	}
	return c.announceNodes()
}

// loadOpening reads a frame of a client that has yet to log in.
func (c *conn) loadOpening() (wire.Op, error) {
	size, err := c.reader.Next()
	if err != nil {
		return "", err
	}
	if size > maxHello {
		return "", refusal.New(refusal.BadRequest, "this is Sluice's client port, and a first frame of %d bytes is no hello; "+
			"send a 4-byte big-endian length and a msgpack map, or use the port of your protocol", size)
	}
	return c.reader.Load()
}

// end closes the session, and tells the client why if there is a reason to give. Both goroutines
// call it, and the first one's cause counts.
func (c *conn) end(cause error) {
	if c.ending.Swap(true) {
		<-c.ended
		return
	}
	defer close(c.ended)
	if c.session != nil {
		c.session.Close()
	}
	refused := explain(cause)
	if refused == nil {
		c.socket.Abort()
		return
	}
	c.server.log().Debug("ending a connection", "remote", c.socket.RemoteAddr(), "code", refused.Code, "why", refused.Message)
	c.socket.Farewell(encode(&wire.Close{Refusal: refusalFrame(refused)}))
}

func explain(cause error) *refusal.Error {
	if refused, ok := errors.AsType[*refusal.Error](cause); ok {
		return refused
	}
	if errors.Is(cause, wire.ErrMalformed) {
		return refusal.New(refusal.BadRequest, "%v", cause)
	}
	return nil
}

func (c *conn) send(f wire.Frame) error {
	out := wire.NewBuffer()
	defer out.Free()
	out.Add(f)
	return c.socket.Write(out.Bytes())
}

// encode returns bytes that the caller may keep.
func encode(f wire.Frame) []byte {
	out := wire.NewBuffer()
	defer out.Free()
	out.Add(f)
	return bytes.Clone(out.Bytes())
}

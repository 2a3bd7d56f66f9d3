package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/sluicemq/sluice/transport/wire"
)

const (
	handshakeTimeout = 5 * time.Second
	// blankLine is a request id whose bytes are two newlines and two NULs.
	blankLine = 0x0A0A0000
)

var (
	errNotSluice = errors.New("it does not answer as a Sluice node would; check the port, and whether it needs TLS")
	errNoWelcome = errors.New("it accepts connections but does not answer; check the port, and that the node is not frozen")
)

// handshake returns a link to one node that is ready to be started.
func (c *Client) handshake(ctx context.Context, to endpoint) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := c.connect(ctx, to.address)
	if err != nil {
		return nil, diagnose(err, nil, c.tls != nil)
	}
	l := newLink(c, to, conn)
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = l.greet()
	if !keep() {
		return nil, errNoWelcome
	}
	if err != nil {
		_ = conn.Close()
		return nil, diagnose(err, l.opening, c.tls != nil)
	}
	return l, nil
}

// connect dials a node, and secures the connection if the client was told to.
func (s *settings) connect(ctx context.Context, address string) (net.Conn, error) {
	conn, err := s.dial(ctx, "tcp", address)
	if err != nil || s.tls == nil {
		return conn, err
	}
	config := s.tls
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(address) // withPort made it
	}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secured, nil
}

func (l *link) greet() error {
	if l.cluster != "" {
		if err := l.identify(); err != nil {
			return err
		}
	}
	// A node has no such request to cancel, and says nothing. An HTTP or STOMP port would wait for the
	// end of a line until it timed out, and now answers at once.
	op, err := l.open(&l.client.hello, &wire.Cancel{ID: blankLine})
	switch {
	case err != nil:
		return err
	case op == wire.OpClose:
		return l.readClose()
	case op != wire.OpWelcome || l.reader.Decode(&l.welcome) != nil || l.welcome.Heartbeat == 0:
		return errNotSluice
	}
	return nil
}

// open sends frames on a link that has not started, and loads the answer.
func (l *link) open(frames ...wire.Frame) (wire.Op, error) {
	out := wire.NewBuffer()
	defer out.Free()
	for _, f := range frames {
		out.Add(f)
	}
	if _, err := l.conn.Write(out.Bytes()); err != nil {
		return "", err
	}
	size, err := l.reader.Next()
	if err != nil {
		return "", err
	}
	if size > wire.SmallFrame {
		return "", errNotSluice
	}
	return l.reader.Load()
}

package peer

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/network"
)

const (
	handshakeTimeout = 3 * time.Second
	// maxHandshakes bounds what strangers can make a node hold.
	maxHandshakes = 128
	acceptPause   = 50 * time.Millisecond
)

// Kind says what a connection carries.
type Kind string

// The kinds of connection.
const (
	Raft    Kind = "raft"
	Forward Kind = "forward"
	call    Kind = "call"
)

// ErrNoAddress means that gossip has not yet said where a node is.
var ErrNoAddress = errors.New("no address is known")

// Identity is how a node introduces itself.
type Identity struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Cluster string `json:"cluster"`
}

// Config describes one end of the link.
type Config struct {
	// Network is the machine's own if nil.
	Network  network.Network
	ID, Name string
	Bind     netip.AddrPort
	Secret   []byte
	// Cluster returns the id of this node's cluster, or "" if it has none yet.
	Cluster func() string
	// Resolve finds a node. It is asked at every dial, so a node may change its address.
	Resolve func(id string) (netip.AddrPort, bool)
	// Admit may refuse a node that holds the secret.
	Admit  func(Identity, Kind) error
	Logger *slog.Logger
}

// Link listens for other nodes and dials them.
type Link struct {
	config   Config
	tls      *tls.Config
	listener net.Listener
	accepted map[Kind]chan *Conn
	closed   chan struct{}
	// run tells this process from another that has the same id.
	run string

	mu          sync.Mutex
	conns       map[*Conn]struct{} // nil once closed
	suspensions int
}

// Listen binds the port. Connections wait until Serve is called.
func Listen(config Config) (*Link, error) {
	secured, err := tlsConfig(config.Secret)
	if err != nil {
		return nil, err
	}
	config.Network = network.OrSystem(config.Network)
	bound, err := config.Network.Listen(config.Bind)
	if err != nil {
		return nil, fmt.Errorf("peer port: %w", err)
	}
	l := &Link{
		config: config, tls: secured, listener: bound, run: rand.Text(),
		accepted: map[Kind]chan *Conn{}, conns: map[*Conn]struct{}{}, closed: make(chan struct{}),
	}
	for _, kind := range []Kind{Raft, Forward, call} {
		l.accepted[kind] = make(chan *Conn)
	}
	return l, nil
}

// Port is the port that was bound.
func (l *Link) Port() uint16 { return network.ListenAddr(l.listener).Port() }

// Serve accepts connections until Close.
func (l *Link) Serve() {
	handshakes := make(chan struct{}, maxHandshakes)
	for {
		raw, err := l.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			l.config.Logger.Warn("cannot accept a peer", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		handshakes <- struct{}{}
		go func() {
			conn := l.secure(raw, tls.Server)
			kind, err := l.answer(conn)
			<-handshakes
			if err != nil {
				l.config.Logger.Debug("refused a peer", "address", raw.RemoteAddr(), "error", err)
				_ = conn.Close()
				return
			}
			select {
			case l.accepted[kind] <- conn:
			case <-l.closed:
			}
		}()
	}
}

// Accept returns the next connection of a kind, or net.ErrClosed.
func (l *Link) Accept(kind Kind) (*Conn, error) {
	select {
	case conn := <-l.accepted[kind]:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Dial connects to the node with the given id.
func (l *Link) Dial(ctx context.Context, id string, kind Kind) (*Conn, error) {
	address, known := l.config.Resolve(id)
	if !known {
		return nil, fmt.Errorf("node %s: %w", id, ErrNoAddress)
	}
	if kind != call && l.Suspended() {
		return nil, errSuspended
	}
	conn, err := l.connect(ctx, address, func(conn *Conn) error { return l.greet(conn, id, kind) })
	if err != nil {
		return nil, fmt.Errorf("node %s at %s: %w", id, address, err)
	}
	return conn, nil
}

// HasTwin reports whether another process answers at address under this node's id.
func (l *Link) HasTwin(ctx context.Context, address netip.AddrPort) bool {
	var theirs hello
	conn, err := l.connect(ctx, address, func(conn *Conn) error { return receive(conn, &theirs) })
	if err != nil {
		return false
	}
	_ = conn.Close()
	return theirs.From.ID == l.config.ID && theirs.Run != l.run
}

func (l *Link) connect(ctx context.Context, address netip.AddrPort, handshake func(*Conn) error) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	go func() {
		select {
		case <-l.closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	raw, err := l.config.Network.DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	conn := l.secure(raw, tls.Client)
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = handshake(conn)
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (l *Link) secure(raw net.Conn, side func(net.Conn, *tls.Config) *tls.Conn) *Conn {
	conn := &Conn{link: l, socket: newSocket(raw)}
	conn.Conn = side(conn.socket, l.tls)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns == nil {
		_ = raw.Close() // so the handshake fails
	} else {
		l.conns[conn] = struct{}{}
	}
	return conn
}

func (l *Link) forget(conn *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conns, conn)
}

func (l *Link) holds(conn *Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, held := l.conns[conn]
	return held
}

// Close stops listening and breaks every connection.
func (l *Link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns == nil {
		return nil
	}
	close(l.closed)
	err := l.listener.Close()
	for conn := range l.conns {
		_ = conn.socket.Close()
	}
	l.conns = nil
	return err
}

package jms

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/special"
	"github.com/sluicemq/sluice/transport/internal/send"
	"github.com/sluicemq/sluice/transport/internal/socket"
)

const (
	// DefaultTimeout is how long a client may take to greet, to finish a frame that it has
	// begun, or to read anything of what it is sent.
	DefaultTimeout = 30 * time.Second
	// maxStrangers bounds the sockets that have not logged in; one more evicts the oldest.
	// They cannot be timed out instead: a JMS client logs in only on first use.
	maxStrangers = 1024
)

// Server accepts the connections of one protocol.
type Server struct {
	// Timeout may be changed before Serve.
	Timeout time.Duration

	broker  *broker.Broker
	special *special.Destinations
	logger  *slog.Logger
	handle  func(*Socket) error
	sockets *socket.Server
	pool    *send.Pool
	habits  habits
}

// NewServer makes a server that calls handle for each connection, and then closes it.
func NewServer(b *broker.Broker, ds *special.Destinations, logger *slog.Logger, handle func(*Socket) error) *Server {
	s := &Server{Timeout: DefaultTimeout, broker: b, special: ds, logger: logger, handle: handle, pool: send.NewPool()}
	s.habits.limits = map[habit]int{}
	s.sockets = socket.NewServer(socket.Config{Handle: s.serve, MaxStrangers: maxStrangers, Frames: b.Frames(), Logger: logger})
	return s
}

// Serve accepts connections until the server or the listener is closed.
func (s *Server) Serve(listener net.Listener) error { return s.sockets.Serve(listener) }

// Close drops every connection and waits for their handlers.
func (s *Server) Close() error {
	s.sockets.Close()
	return nil
}

func (s *Server) serve(conn *socket.Conn) {
	conn.SetWriteTimeout(s.Timeout)
	err := s.handle(&Socket{Conn: conn, In: socket.NewFrameReader(conn, s.Timeout), server: s})
	if err != nil && !errors.Is(err, io.EOF) && conn.Context().Err() == nil {
		s.logger.Info("dropped a client", "listener", conn.LocalAddr(), "remote", conn.RemoteAddr(), "error", err)
	}
}

package socket

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/broker/reassembly"
)

// acceptPause follows a failed accept, as when the process is out of descriptors.
const acceptPause = 100 * time.Millisecond

// Config is what a protocol chooses for its server.
type Config struct {
	// Handle serves one client. The server closes the connection when it returns.
	Handle func(*Conn)
	// MaxStrangers bounds the connections that are not logged in. One more evicts the oldest.
	MaxStrangers int
	Frames       *reassembly.Pool
	Logger       *slog.Logger
}

// Server is one protocol's listeners, connections and goroutines.
type Server struct {
	config  Config
	lobby   lobby
	life    context.Context
	running sync.WaitGroup

	mu  sync.Mutex // keeps Serve from starting while Close waits
	end context.CancelFunc
}

// NewServer makes a server that lasts until Close.
func NewServer(config Config) *Server {
	life, end := context.WithCancel(context.Background())
	return &Server{config: config, lobby: lobby{limit: config.MaxStrangers}, life: life, end: end}
}

// Context ends with Close.
func (s *Server) Context() context.Context { return s.life }

// Serve accepts connections until Close, and then returns nil. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	if !s.enter() {
		_ = listener.Close()
		return nil
	}
	defer s.running.Done()
	defer listener.Close()
	defer context.AfterFunc(s.life, func() { _ = listener.Close() })()
	for {
		accepted, err := listener.Accept()
		switch {
		case err == nil:
			s.Go(func() { s.serve(accepted) })
		case s.life.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			s.config.Logger.Warn("cannot accept a connection", "listener", listener.Addr(), "error", err)
			time.Sleep(acceptPause)
		}
	}
}

func (s *Server) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return false
	}
	s.running.Add(1)
	return true
}

func (s *Server) serve(accepted net.Conn) {
	c := newConn(s, accepted)
	defer context.AfterFunc(s.life, c.Abort)()
	s.lobby.enter(&c.stranger)
	defer s.lobby.leave(&c.stranger)
	s.config.Handle(c)
	c.close()
}

// Go starts a goroutine that Close waits for. Only one of the server's own may call it.
func (s *Server) Go(f func()) { s.running.Go(f) }

// Close ends the listeners and connections at once, and waits for their goroutines.
func (s *Server) Close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.running.Wait()
}

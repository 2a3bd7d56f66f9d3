package tcp

import (
	"cmp"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/transport/internal/socket"
)

// maxStrangers bounds the connections that have no session yet.
const maxStrangers = 4096

// Server serves the client protocol. Its fields must not change after the first Serve.
type Server struct {
	Broker *broker.Broker
	// API answers request frames. If it is nil they are refused.
	API http.Handler
	// Directory is what clients are told of the nodes. If it is nil they are told nothing.
	Directory Directory
	Logger    *slog.Logger

	once     sync.Once
	sockets  *socket.Server
	listings listings
	// apiSlots has a token for each request frame that is in the API.
	apiSlots chan struct{}
}

func (s *Server) init() {
	s.once.Do(func() {
		s.sockets = socket.NewServer(socket.Config{Handle: s.serve, MaxStrangers: maxStrangers, Frames: s.Broker.Frames(), Logger: s.log()})
		s.apiSlots = make(chan struct{}, maxNodeRequests)
	})
}

func (s *Server) log() *slog.Logger { return cmp.Or(s.Logger, slog.Default()) }

// Serve accepts connections until Close, and then returns nil. For TLS, pass it a TLS
// listener. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	s.init()
	return s.sockets.Serve(listener)
}

// Close ends the listeners and connections at once, and waits for their goroutines.
// To let clients move first, drain the broker.
func (s *Server) Close() error {
	s.init()
	s.sockets.Close()
	return nil
}

// maxFrame leaves room for the framing of the largest transaction.
func (s *Server) maxFrame() int {
	const framing = 1 << 20
	return max(s.Broker.MaxMessage(), s.Broker.MaxTransaction()) + framing
}

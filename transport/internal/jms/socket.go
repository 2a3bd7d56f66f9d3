package jms

import "github.com/sluicemq/sluice/transport/internal/socket"

// Socket is a client's connection, logged in or not.
type Socket struct {
	*socket.Conn
	// In is the client's bytes.
	In *socket.FrameReader

	server *Server
}

// AdmitFrame follows the reading of a frame, and releases its memory. While the port keeps too many sends,
// a large frame first holds on to it for a moment, which slows those that are still to be read.
func (s *Socket) AdmitFrame() {
	if s.HoldsMemory() {
		s.server.pool.Pause(s.Context())
	}
	s.ReleaseMemory()
}

// MaxMessage is the broker's bound on a message.
func (s *Socket) MaxMessage() int { return s.server.broker.MaxMessage() }

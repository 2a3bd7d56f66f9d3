package jms

import "github.com/sluicemq/sluice/transport/internal/socket"

// Socket is a client's connection, logged in or not.
type Socket struct {
	*socket.Conn
	// In is the client's bytes.
	In *socket.FrameReader

	server *Server
}

// MaxMessage is the broker's bound on a message.
func (s *Socket) MaxMessage() int { return s.server.broker.MaxMessage() }

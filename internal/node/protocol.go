package node

import (
	"context"
	"net"

	"github.com/sluicemq/sluice/transport/envoy"
	"github.com/sluicemq/sluice/transport/http"
	"github.com/sluicemq/sluice/transport/openwire"
	"github.com/sluicemq/sluice/transport/stomp"
	"github.com/sluicemq/sluice/transport/tcp"
)

// Protocol is something that a node offers its clients, on a port of its own.
type Protocol struct {
	// Name keys Config.Ports and Node.Addr, and starts the name of the port's flag.
	Name        string
	Help        string
	DefaultPort int
	// Optional says that a node may run without it.
	Optional bool

	// sessionless says that the broker never hears of its connections, so the port bounds them.
	sessionless bool
	// alpn is what it answers to in a TLS handshake, where its clients ask.
	alpn      []string
	newServer func(*Node) server
}

// The protocols that other packages ask for by name.
const (
	Client = "client"
	HTTP   = "http"
)

// Protocols lists them all. The caller must not modify the list.
func Protocols() []Protocol { return protocols }

var protocols = []Protocol{
	{Name: Client, Help: "the client protocol", DefaultPort: 7400, newServer: func(n *Node) server {
		return &tcp.Server{Broker: n.core.Broker, API: n.api, Directory: n.core.Replica.Host(), Logger: n.logger}
	}},
	{Name: HTTP, Help: "the HTTP API", DefaultPort: 7401, Optional: true, sessionless: true, newServer: func(n *Node) server {
		return http.NewServer(n.web(), n.logger)
	}},
	{Name: "envoy", Help: "Envoy's rate limit service", DefaultPort: 7404, Optional: true, sessionless: true, alpn: []string{"h2"}, newServer: func(n *Node) server {
		return envoy.NewServer(n.core.Admin)
	}},
	{Name: "stomp", Help: "STOMP", DefaultPort: 61613, Optional: true, newServer: func(n *Node) server {
		return stomp.NewServer(n.core.Broker, n.core.Special, n.logger)
	}},
	{Name: "openwire", Help: "OpenWire (JMS)", DefaultPort: 61616, Optional: true, newServer: func(n *Node) server {
		return openwire.NewServer(n.core.Broker, n.core.Special, n.logger)
	}},
}

// server serves one protocol until Close, which drops its connections.
type server interface {
	Serve(net.Listener) error
	Close() error
}

// drainer is a server whose requests are not sessions, so that the broker's own drain does
// not wait for them.
type drainer interface {
	Shutdown(context.Context) error
}

package network

import (
	"context"
	"net"
	"net/netip"
)

// Network opens sockets. Its streams behave as TCP's do and have *net.TCPAddr addresses, and its
// packets behave as UDP's do and have *net.UDPAddr addresses. Port 0 means any free port.
type Network interface {
	// Listen accepts streams, each of which is a [Conn].
	Listen(address netip.AddrPort) (net.Listener, error)
	// ListenPacket sends and receives packets.
	ListenPacket(address netip.AddrPort) (net.PacketConn, error)
	// DialContext is net.Dialer's, for the network "tcp". If the host is up and nothing listens on
	// the port, the error matches syscall.ECONNREFUSED, which failover takes for proof of a death.
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	// LookupHost returns at least one address for a name or an IP literal.
	LookupHost(ctx context.Context, host string) ([]netip.Addr, error)
}

// Conn is a stream that can end its writing and still read.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// OrSystem returns n, or [System] if n is nil.
func OrSystem(n Network) Network {
	if n == nil {
		return System{}
	}
	return n
}

// ListenAddr is the address that a listener from a [Network] is bound to.
func ListenAddr(l net.Listener) netip.AddrPort { return l.Addr().(*net.TCPAddr).AddrPort() }

package network

import (
	"context"
	"net"
	"net/netip"
)

// packetBufferBytes is the receive buffer that a packet socket asks for, so that it loses no
// burst of gossip while its reader is busy.
const packetBufferBytes = 2 << 20

// System is the machine's own network.
type System struct{}

// Listen implements [Network].
func (System) Listen(address netip.AddrPort) (net.Listener, error) {
	return net.Listen("tcp", address.String())
}

// ListenPacket implements [Network].
func (System) ListenPacket(address netip.AddrPort) (net.PacketConn, error) {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	// Linux lowers a size above its limit, and other systems refuse it.
	for size := packetBufferBytes; size > 0 && conn.SetReadBuffer(size) != nil; {
		size /= 2
	}
	return conn, nil
}

// DialContext implements [Network].
func (System) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, address)
}

// LookupHost implements [Network].
func (System) LookupHost(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

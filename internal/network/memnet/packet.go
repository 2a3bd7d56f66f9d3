package memnet

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// MaxUnreadPackets bounds the packets that wait for a reader. Further ones are lost.
	MaxUnreadPackets = 1024
	// maxPacketBytes is the most that UDP carries over IPv4.
	maxPacketBytes = 65507
)

type packet struct {
	from    netip.AddrPort
	payload []byte
}

type packetConn struct {
	host    *Host
	addr    netip.AddrPort
	changed sync.Cond

	unread          []packet
	readBy, writeBy deadline
	closed          bool
}

// ListenPacket implements network.Network.
func (h *Host) ListenPacket(address netip.AddrPort) (net.PacketConn, error) {
	h.fabric.mu.Lock()
	defer h.fabric.mu.Unlock()
	address, err := bind(h, h.packets, address)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: "udp", Addr: net.UDPAddrFromAddrPort(address), Err: err}
	}
	c := &packetConn{host: h, addr: address, changed: sync.Cond{L: &h.fabric.mu}}
	put(&h.packets, address.Port(), c)
	return c, nil
}

func (c *packetConn) ReadFrom(b []byte) (int, net.Addr, error) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	for {
		switch {
		case c.closed:
			return 0, nil, c.failure("read", net.ErrClosed)
		case c.readBy.passed():
			return 0, nil, c.failure("read", os.ErrDeadlineExceeded)
		case len(c.unread) > 0:
			next := c.unread[0]
			c.unread = c.unread[1:]
			return copy(b, next.payload), net.UDPAddrFromAddrPort(next.from), nil
		}
		c.readBy.wait(&c.changed)
	}
}

// WriteTo succeeds whether or not the packet arrives.
func (c *packetConn) WriteTo(b []byte, to net.Addr) (int, error) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	target, isUDP := to.(*net.UDPAddr)
	switch {
	case c.closed:
		return 0, c.failure("write", net.ErrClosed)
	case c.writeBy.passed():
		return 0, c.failure("write", os.ErrDeadlineExceeded)
	case !isUDP:
		return 0, c.failure("write", syscall.EINVAL)
	case len(b) > maxPacketBytes:
		return 0, c.failure("write", syscall.EMSGSIZE)
	}
	f, sent := c.host.fabric, packet{c.addr, slices.Clone(b)}
	if l := (link{c.host.addr, target.AddrPort().Addr().Unmap()}); !f.faults[l].Cut {
		f.carry(l, func() { f.hosts[l.to].receive(target.AddrPort().Port(), sent) })
	}
	return len(b), nil
}

// receive loses a packet that has no host, no socket or no room.
func (h *Host) receive(port uint16, p packet) {
	if h == nil {
		return
	}
	if c := h.packets[port]; c != nil && len(c.unread) < MaxUnreadPackets {
		c.unread = append(c.unread, p)
		c.changed.Broadcast()
	}
}

func (c *packetConn) Close() error {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	if c.closed {
		return c.failure("close", net.ErrClosed)
	}
	c.close()
	return nil
}

func (c *packetConn) close() {
	delete(c.host.packets, c.addr.Port())
	c.closed, c.unread = true, nil
	c.changed.Broadcast()
}

func (c *packetConn) LocalAddr() net.Addr { return net.UDPAddrFromAddrPort(c.addr) }

func (c *packetConn) SetDeadline(at time.Time) error {
	c.readBy.set(at, &c.changed)
	return c.SetWriteDeadline(at)
}

func (c *packetConn) SetReadDeadline(at time.Time) error {
	c.readBy.set(at, &c.changed)
	return nil
}

func (c *packetConn) SetWriteDeadline(at time.Time) error {
	c.writeBy.set(at, &c.changed)
	return nil
}

func (c *packetConn) failure(op string, cause error) error {
	return &net.OpError{Op: op, Net: "udp", Source: c.LocalAddr(), Err: cause}
}

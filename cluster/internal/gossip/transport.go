package gossip

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/sluicemq/sluice/cluster/faults"
)

// transport is memberlist's way to the node's network, with the places where a test drops or
// delays traffic. memberlist's own can use only the machine's sockets.
type transport struct {
	sockets *sockets
	pool    *Pool
}

func (t transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.pool.address.Addr().AsSlice(), int(t.pool.address.Port()), nil
}

func (t transport) PacketCh() <-chan *memberlist.Packet { return t.sockets.packets }

func (t transport) StreamCh() <-chan net.Conn { return t.sockets.streams }

func (t transport) WriteTo(packet []byte, address string) (time.Time, error) {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return time.Time{}, err
	}
	to := net.UDPAddrFromAddrPort(target)
	switch delay, drop := faults.Link(t.pool.config.Card.Name, t.pool.nameAt(address)); {
	case drop:
	case delay > 0:
		packet := slices.Clone(packet)
		time.AfterFunc(delay, func() { _, _ = t.sockets.conn.WriteTo(packet, to) })
	default:
		_, err = t.sockets.conn.WriteTo(packet, to)
	}
	return time.Now(), err
}

func (t transport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	self, other := t.pool.config.Card.Name, t.pool.nameAt(address)
	delay, dropOut := faults.Link(self, other)
	if _, dropBack := faults.Link(other, self); dropOut || dropBack {
		return nil, os.ErrDeadlineExceeded
	}
	time.Sleep(delay)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return t.pool.config.Network.DialContext(ctx, "tcp", address)
}

func (t transport) Shutdown() error {
	t.sockets.close()
	return nil
}

func (p *Pool) nameAt(address string) string {
	target, _ := netip.ParseAddrPort(address) // the zero address matches no node
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, node := range p.nodes {
		if node.Gossip == target {
			return node.Name
		}
	}
	return ""
}

package gossip

import (
	"log"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/sluicemq/sluice/cluster/faults"
)

// freePortTries allows for a free TCP port whose UDP twin is taken.
const freePortTries = 10

func listen(bind netip.AddrPort, logger *log.Logger) (*memberlist.NetTransport, error) {
	config := &memberlist.NetTransportConfig{
		BindAddrs: []string{bind.Addr().String()}, BindPort: int(bind.Port()), Logger: logger,
	}
	for try := 1; ; try++ {
		sockets, err := memberlist.NewNetTransport(config)
		if err == nil || bind.Port() != 0 || try == freePortTries {
			return sockets, err
		}
	}
}

// transport is memberlist's own, with the places where a test drops or delays traffic.
type transport struct {
	*memberlist.NetTransport
	pool *Pool
}

func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	delay, drop := faults.Link(t.pool.config.Card.Name, t.pool.nameAt(to.Addr))
	if drop {
		return time.Now(), nil
	}
	if delay > 0 {
		packet := slices.Clone(packet)
		time.AfterFunc(delay, func() { _, _ = t.NetTransport.WriteToAddress(packet, to) })
		return time.Now(), nil
	}
	return t.NetTransport.WriteToAddress(packet, to)
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	self, other := t.pool.config.Card.Name, t.pool.nameAt(to.Addr)
	delay, dropOut := faults.Link(self, other)
	if _, dropBack := faults.Link(other, self); dropOut || dropBack {
		return nil, os.ErrDeadlineExceeded
	}
	time.Sleep(delay)
	return t.NetTransport.DialAddressTimeout(to, timeout)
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

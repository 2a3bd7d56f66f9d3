package sluicetest

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/sluicemq/sluice/internal/network"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/ports"
)

// firstMemoryPort is far from the usual ones, so that a test which dials an address in memory on
// the real network by mistake does not reach a node that runs on the machine.
const firstMemoryPort = 17400

// lastTimeout is longer than any timeout that outlives its node.
const lastTimeout = time.Minute

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// site is where a cluster's nodes and clients have their sockets.
type site interface {
	// place gives the next node its network, and an address for each of some ports, all on one host.
	place(ports int) (network.Network, []netip.AddrPort, error)
	clients() network.Network
	release()
}

// machine puts every node on 127.0.0.1. It reserves their ports, so that nobody takes them from a
// node that is stopped.
type machine struct{ reserved []*ports.Reservation }

func (m *machine) place(count int) (_ network.Network, addrs []netip.AddrPort, _ error) {
	for range count {
		reserved, err := ports.Reserve()
		if err != nil {
			return nil, nil, err
		}
		m.reserved, addrs = append(m.reserved, reserved), append(addrs, reserved.Addr())
	}
	return network.System{}, addrs, nil
}

func (*machine) clients() network.Network { return network.System{} }

func (m *machine) release() {
	for _, reserved := range m.reserved {
		reserved.Release()
	}
}

// memory gives the clients one host and each node another, all with loopback addresses, since a
// node on any other asks for a login.
type memory struct {
	fabric memnet.Fabric
	last   netip.Addr
}

func (m *memory) place(count int) (_ network.Network, addrs []netip.AddrPort, _ error) {
	m.last = m.last.Next()
	for i := range count {
		addrs = append(addrs, netip.AddrPortFrom(m.last, uint16(firstMemoryPort+i)))
	}
	return m.fabric.Host(m.last), addrs, nil
}

func (m *memory) clients() network.Network { return m.fabric.Host(loopback) }

// release waits for the timeouts of what stopped nodes left under way, such as a gossip probe. The
// clock of a bubble stops when its test returns, so they would never end.
func (*memory) release() { time.Sleep(lastTimeout) }

// onFakeTime reports whether the caller is in a synctest bubble, whose clock starts in the year 2000.
func onFakeTime() bool { return time.Now().Year() < 2020 }

// DialContext connects to a node's address as net.Dialer does, also in a cluster that is
// [InMemory]. Give it to client.Dialer, or to a client of another protocol.
func (c *Cluster) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return c.site.clients().DialContext(ctx, network, address)
}

// HTTPClient returns a client that can reach every node's URL.
func (c *Cluster) HTTPClient() *http.Client { return &http.Client{Transport: c.web} }

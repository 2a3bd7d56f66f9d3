package memnet

import (
	"net/netip"
	"slices"
	"sync"
)

// Fabric is a set of hosts and the links between them. The zero value is ready for use.
type Fabric struct {
	// mu guards the fabric and all its hosts and sockets.
	mu    sync.Mutex
	hosts map[netip.Addr]*Host
	names map[string][]netip.Addr
	// cuts has a channel for each link that is cut, which is closed when it heals.
	cuts map[link]chan struct{}
	// stalled holds the pipes with news that a cut keeps from one of their ends.
	stalled map[*pipe]struct{}
}

// link is a pair of hosts, the lower address first.
type link [2]netip.Addr

func between(a, b netip.Addr) link {
	if b.Less(a) {
		return link{b, a}
	}
	return link{a, b}
}

// Host returns the host with the given address, which it adds if need be.
func (f *Fabric) Host(addr netip.Addr) *Host {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hosts[addr] == nil {
		put(&f.hosts, addr, &Host{fabric: f, addr: addr})
	}
	return f.hosts[addr]
}

// SetName makes a name resolve to the given addresses, or to nothing if there are none.
func (f *Fabric) SetName(name string, addrs ...netip.Addr) {
	f.mu.Lock()
	defer f.mu.Unlock()
	put(&f.names, name, slices.Clone(addrs))
}

// Cut stops all traffic between two hosts, both ways, and tells neither.
func (f *Fabric) Cut(a, b netip.Addr) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if l := between(a, b); f.cuts[l] == nil {
		put(&f.cuts, l, make(chan struct{}))
	}
}

// Heal undoes Cut.
func (f *Fabric) Heal(a, b netip.Addr) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := between(a, b)
	if f.cuts[l] == nil {
		return
	}
	close(f.cuts[l])
	delete(f.cuts, l)
	for p := range f.stalled {
		if p.link == l {
			delete(f.stalled, p)
			p.deliver()
		}
	}
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

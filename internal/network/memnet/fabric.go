package memnet

import (
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Fabric is a set of hosts and the links between them. The zero value is ready for use.
type Fabric struct {
	// mu guards the fabric and all its hosts and sockets.
	mu    sync.Mutex
	hosts map[netip.Addr]*Host
	names map[string][]netip.Addr
	// faults has the links that are not sound, and mended is closed when one of them changes.
	faults map[link]Fault
	mended chan struct{}
	// stalled holds the pipes with news that a cut keeps from one of their ends.
	stalled map[*pipe]struct{}
}

// link is one direction between two hosts.
type link struct{ from, to netip.Addr }

// Fault is what is wrong with a link. The zero value is nothing.
type Fault struct {
	// Cut stops all traffic, and tells neither end.
	Cut bool
	// Delay is how long bytes and packets travel. A dial takes no time even so.
	Delay time.Duration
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

// Cut stops all traffic between two hosts, both ways.
func (f *Fabric) Cut(a, b netip.Addr) {
	f.SetFault(a, b, Fault{Cut: true})
	f.SetFault(b, a, Fault{Cut: true})
}

// Heal makes the links between two hosts sound, both ways.
func (f *Fabric) Heal(a, b netip.Addr) {
	f.SetFault(a, b, Fault{})
	f.SetFault(b, a, Fault{})
}

// SetFault replaces the fault of what one host sends to another.
func (f *Fabric) SetFault(from, to netip.Addr, fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := link{from, to}
	put(&f.faults, l, fault)
	if f.mended != nil {
		close(f.mended)
	}
	f.mended = make(chan struct{})
	for p := range f.stalled {
		if p.link == l && !fault.Cut {
			delete(f.stalled, p)
			p.deliver()
		}
	}
}

// carry calls arrive once a link's delay has passed. The fabric is locked for both.
func (f *Fabric) carry(l link, arrive func()) {
	delay := f.faults[l].Delay
	if delay == 0 {
		arrive()
		return
	}
	time.AfterFunc(delay, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		arrive()
	})
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

//go:build faults

package sim

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/sluicemq/sluice/internal/network/memnet"
)

// links is the network, on which faults overlap: a link is cut while any cuts it, and their delays add up.
type links struct {
	fabric memnet.Fabric

	mu     sync.Mutex
	faults map[[2]netip.Addr][]memnet.Fault
}

// hinder adds a fault to all that some hosts send to others.
func (l *links) hinder(from, to []netip.Addr, fault memnet.Fault) (mend func()) {
	l.change(from, to, func(faults []memnet.Fault) []memnet.Fault { return append(faults, fault) })
	return func() {
		l.change(from, to, func(faults []memnet.Fault) []memnet.Fault {
			i := slices.Index(faults, fault)
			return slices.Delete(faults, i, i+1)
		})
	}
}

// hinderBoth is hinder in both directions.
func (l *links) hinderBoth(a, b []netip.Addr, fault memnet.Fault) (mend func()) {
	there, back := l.hinder(a, b, fault), l.hinder(b, a, fault)
	return func() {
		there()
		back()
	}
}

func (l *links) change(from, to []netip.Addr, edit func([]memnet.Fault) []memnet.Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.faults == nil {
		l.faults = map[[2]netip.Addr][]memnet.Fault{}
	}
	for _, a := range from {
		for _, b := range to {
			link, sum := [2]netip.Addr{a, b}, memnet.Fault{}
			l.faults[link] = edit(l.faults[link])
			for _, f := range l.faults[link] {
				sum.Cut, sum.Delay = sum.Cut || f.Cut, sum.Delay+f.Delay
			}
			l.fabric.SetFault(a, b, sum)
		}
	}
}

func addrs(machines ...*machine) (all []netip.Addr) {
	for _, m := range machines {
		all = append(all, m.addr)
	}
	return all
}

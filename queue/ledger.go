package queue

import (
	"slices"

	"github.com/sluicemq/sluice/internal/sat"
)

// ledger sums a queue's leases, whether consumers or handbacks hold them. It is derived from their records.
type ledger struct {
	count int64
	bytes sat.Size
	// busy counts the leases of each key, and is nil unless the queue is ordered. Likewise keyBytes
	// sums their sizes, if it has a key_limit.
	busy     map[Key]int
	keyBytes map[Key]sat.Size
	// handbacks are the leases that have ended and are yet to be dealt with, and comingBack counts
	// those of them that dispatch waits for.
	handbacks  []*Handback
	comingBack int
	// escrows are the leases of prepared transactions, in the order of their numbers.
	escrows []*Escrow
}

func (l *ledger) add(lease *Lease) {
	l.count++
	l.bytes.Add(lease.Ref.Size)
	l.addToKey(lease)
}

func (l *ledger) addToKey(lease *Lease) {
	if l.busy != nil {
		l.busy[lease.Key]++
	}
	if l.keyBytes != nil {
		l.keyBytes[lease.Key] = l.keyBytes[lease.Key].Plus(lease.Ref.Size)
	}
}

func (l *ledger) remove(lease *Lease) {
	l.count--
	l.bytes.Sub(lease.Ref.Size)
	if l.busy != nil {
		if l.busy[lease.Key]--; l.busy[lease.Key] == 0 {
			delete(l.busy, lease.Key)
		}
	}
	if l.keyBytes != nil {
		if l.keyBytes[lease.Key] = l.keyBytes[lease.Key].Minus(lease.Ref.Size); !l.keyBytes[lease.Key].Exceeds(0) {
			delete(l.keyBytes, lease.Key)
		}
	}
}

// recountKeys keeps those sums by key that a policy needs.
func (l *ledger) recountKeys(policy *Policy, holders []*Consumer) {
	l.busy, l.keyBytes = nil, nil
	if policy.Ordered {
		l.busy = map[Key]int{}
	}
	if policy.KeyLimit != 0 {
		l.keyBytes = map[Key]sat.Size{}
	}
	for _, c := range holders {
		for lease := range c.Leases() {
			l.addToKey(lease)
		}
	}
}

// addHandback is for one whose leases are counted already.
func (l *ledger) addHandback(h *Handback) {
	if h.Len() == 0 {
		return
	}
	if l.handbacks = append(l.handbacks, h); h.ending.Verdict != Done {
		l.comingBack++
	}
}

func (l *ledger) removeHandback(h *Handback) {
	at := slices.Index(l.handbacks, h)
	if l.handbacks = slices.Delete(l.handbacks, at, at+1); h.ending.Verdict != Done {
		l.comingBack--
	}
}

// anticipate takes off the figures the leases that have been acked, or purged with an earlier backlog, as their
// clients have been told.
func (l *ledger) anticipate(s *Stats, backlog uint64) {
	for _, h := range l.handbacks {
		switch n := int64(h.Len()); {
		case h.ending.Verdict == Done:
			s.Unacked, s.Counts.Acked = s.Unacked-n, s.Counts.Acked+n
		case h.backlog != backlog && h.ending.Verdict != Hopeless:
			s.Unacked -= n
		}
	}
}

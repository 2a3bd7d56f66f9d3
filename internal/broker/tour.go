package broker

import (
	"cmp"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/queue"
)

// A tour remembers up to maxShown messages, and puts up to maxSorted unacked ones in order at a time.
const maxShown, maxSorted = 1 << 15, 1 << 12

// tour is a browser's way through one queue: what consumers hold, and then what is ready, by priority and lane by
// lane. The queue changes meanwhile. So a tour remembers what it has shown, and ends with what was leased before
// it came by. In a queue that is too long for that, it may miss a message that moves, or show it twice.
type tour struct {
	// unacked is what the walk of the leases has found, which is shown once it is sorted.
	leases  *queue.Walk
	unacked []queue.Held
	sorted  bool
	sweeps  []*queue.Sweep
	// shown has the places of messages, which they keep through a lease.
	shown map[uint64]struct{}
	// lastLook says that the sweeps are over.
	lastLook bool
}

func walkLeases() *queue.Walk { return queue.Scope{States: []queue.State{queue.Unacked}}.Walk(nil) }

func newTour(q queue.View) *tour {
	t := &tour{leases: walkLeases(), shown: map[uint64]struct{}{}}
	for priority := queue.Priorities - 1; priority >= 0; priority-- {
		t.sweeps = append(t.sweeps, q.Sweep(uint8(priority), 1))
	}
	return t
}

// step adds at most one candidate, and reports whether there may be more.
func (t *tour) step(state fsm.View, q queue.View, found *candidates) (more bool) {
	switch {
	case t.sorted:
		found.add(state, t.unacked[0])
		t.unacked, t.sorted = t.unacked[1:], len(t.unacked) > 1
	case !t.leases.Done():
		*found.budget -= readCost
		t.walk(q)
	case len(t.sweeps) > 0 && t.sweeps[0].Done():
		t.sweeps = t.sweeps[1:]
	case len(t.sweeps) > 0:
		found.step(state, q, t.sweeps[0])
	case !t.lastLook && len(t.shown) < maxShown:
		t.leases, t.lastLook = walkLeases(), true
	default:
		return false
	}
	return true
}

// walk collects leases, and puts them in the order of the queue once it has all or enough.
func (t *tour) walk(q queue.View) {
	t.unacked = append(t.unacked, t.leases.Step(q)...)
	if t.sorted = len(t.unacked) >= maxSorted || len(t.unacked) > 0 && t.leases.Done(); t.sorted {
		slices.SortFunc(t.unacked, func(a, b queue.Held) int {
			return cmp.Or(cmp.Compare(b.Ref.Priority, a.Ref.Priority), cmp.Compare(a.Ref.Place, b.Ref.Place))
		})
	}
}

// isNew reports whether a message is to be shown, and takes it as shown.
func (t *tour) isNew(held *queue.Held) bool {
	_, shown := t.shown[held.Ref.Place]
	if len(t.shown) == maxShown {
		return !shown && !t.lastLook
	}
	t.shown[held.Ref.Place] = struct{}{}
	return !shown
}

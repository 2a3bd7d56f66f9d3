package broker

import (
	"cmp"
	"slices"

	"github.com/sluicemq/sluice/queue"
)

// maxArrivals bounds the newly ready messages that a cursor remembers.
const maxArrivals = 1024

// cursor is what a selection has left to read at one priority.
type cursor struct {
	sweep *queue.Sweep
	// arrivals are in the order of their places. Those from missed on did not fit, and take another sweep.
	arrivals []queue.Held
	missed   uint64
}

// remains reports whether there is more to read, and starts a sweep if that is what it takes.
func (t *cursor) remains(q queue.View, priority uint8) bool {
	if t.missed != 0 && len(t.arrivals) == 0 && (t.sweep == nil || t.sweep.Done()) {
		t.sweep, t.missed = q.Sweep(priority, t.missed), 0
	}
	if t.sweep != nil && t.sweep.Done() {
		t.sweep = nil
	}
	return t.sweep != nil || len(t.arrivals) > 0
}

// arrivalIsNext puts a message that came back ahead of the sweep, and a new one behind it.
func (t *cursor) arrivalIsNext() bool {
	return len(t.arrivals) > 0 && (t.sweep == nil || t.arrivals[0].Ref.Place <= t.sweep.UpTo())
}

func (t *cursor) add(arrival queue.Held) {
	place := arrival.Ref.Place
	if t.missed != 0 && place >= t.missed || t.sweep != nil && t.sweep.WillReach(arrival.Key, place) {
		return
	}
	at, known := slices.BinarySearchFunc(t.arrivals, place, func(h queue.Held, place uint64) int { return cmp.Compare(h.Ref.Place, place) })
	if known {
		t.arrivals[at] = arrival
		return
	}
	if t.arrivals = slices.Insert(t.arrivals, at, arrival); len(t.arrivals) > maxArrivals {
		t.arrivals, t.missed = t.arrivals[:maxArrivals], t.arrivals[maxArrivals].Ref.Place
	}
}

package limits

import (
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

const (
	// windowSlices is the count up to which a sliding window remembers every grant, and the
	// number of slices that it cuts its period into for larger counts.
	windowSlices = 128
	// maxSlots allows for a period that begins and ends inside a slice.
	maxSlots = windowSlices + 1
)

// window is the grants that still count, oldest first. A fixed window has at most one slot.
type window struct {
	slots []slot
	used  int64
}

// slot is units that leave the window together. They all count as granted when the last of
// them was, which can only refuse too much.
type slot struct {
	last  sat.Time
	units int64
}

// expiry is when s stops counting.
func (t terms) expiry(s slot) sat.Time {
	if t.algorithm == FixedWindow {
		return startOf(s.last, t.rate.Per).Add(t.rate.Per)
	}
	return s.last.Add(t.rate.Per)
}

func (t terms) expire(w *window, now sat.Time) {
	for len(w.slots) > 0 && t.expiry(w.slots[0]).DueBy(now) {
		w.used -= w.slots[0].units
		w.slots = w.slots[1:]
	}
}

func (t terms) emptyIn(w *window, now sat.Time) time.Duration {
	if len(w.slots) == 0 {
		return 0
	}
	return t.expiry(w.slots[len(w.slots)-1]).Sub(now)
}

func (r Rule) checkWindow(w *window, now sat.Time, n int64) Verdict {
	t, room := r.terms(), r.Rate.Count-w.used
	v := checkRoom(room, n)
	if v.Reset = t.emptyIn(w, now); v.OK && n > 0 {
		v.Reset = t.expiry(slot{last: now}).Sub(now)
	}
	for _, s := range w.slots {
		if n <= room {
			break
		}
		room += s.units
		v.RetryAfter = t.expiry(s).Sub(now)
	}
	return v
}

func (r Rule) record(w *window, now sat.Time, n int64) {
	if n == 0 {
		return
	}
	w.used += n
	if count := len(w.slots); count == maxSlots || count > 0 && r.sameSlot(w.slots[count-1].last, now) {
		w.slots[count-1] = slot{now, w.slots[count-1].units + n}
		return
	}
	w.slots = append(w.slots, slot{now, n})
}

func (r Rule) sameSlot(last, now sat.Time) bool {
	switch {
	case r.Algorithm == FixedWindow:
		return true
	case r.Rate.Count <= windowSlices:
		return last == now
	default:
		return sameSlice(last, now, r.Rate.Per, windowSlices)
	}
}

// sameSlice reports whether two times fall together when every period is cut into slices.
func sameSlice(a, b sat.Time, period time.Duration, slices int) bool {
	width := (period-1)/time.Duration(slices) + 1
	return startOf(a, width) == startOf(b, width)
}

// startOf is the last multiple of a period that is not after t.
func startOf(t sat.Time, period time.Duration) sat.Time {
	return sat.At(t.Nanos() / int64(period) * int64(period))
}

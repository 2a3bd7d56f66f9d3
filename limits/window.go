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
	// ends is set if the slot counts until the end of a calendar period.
	ends sat.Time
}

// slot is units that leave the window together. They all count as granted when the last of
// them was, which can only refuse too much.
type slot struct {
	last  sat.Time
	units int64
}

// expiry is when a slot of w stops counting.
func (t terms) expiry(w *window, s slot) sat.Time {
	switch {
	case t.rate.Calendar != 0:
		return w.ends
	case t.algorithm == FixedWindow:
		return startOf(s.last, t.rate.Per).Add(t.rate.Per)
	default:
		return s.last.Add(t.rate.Per)
	}
}

// expiry is when a grant of that time stops counting.
func (r Rule) expiry(granted sat.Time) sat.Time {
	if r.Rate.Calendar != 0 {
		return r.Zone.End(r.Rate.Calendar, granted)
	}
	return r.terms().expiry(nil, slot{last: granted})
}

func (t terms) expire(w *window, now sat.Time) {
	for len(w.slots) > 0 && t.expiry(w, w.slots[0]).DueBy(now) {
		w.used -= w.slots[0].units
		w.slots = w.slots[1:]
	}
}

func (t terms) emptyIn(w *window, now sat.Time) time.Duration {
	if len(w.slots) == 0 {
		return 0
	}
	return t.expiry(w, w.slots[len(w.slots)-1]).Sub(now)
}

func (r Rule) checkWindow(w *window, now sat.Time, n int64) Verdict {
	t, room := r.terms(), r.Rate.Count-w.used
	v := checkRoom(room, r.needs(n))
	if v.Reset = t.emptyIn(w, now); v.OK && n > 0 {
		v.Remaining = max(room-n, 0)
		if v.Reset == 0 || r.Algorithm == SlidingWindow {
			v.Reset = r.expiry(now).Sub(now)
		}
	}
	for _, s := range w.slots {
		if r.needs(n) <= room {
			break
		}
		room += s.units
		v.RetryAfter = t.expiry(w, s).Sub(now)
	}
	return v
}

func (r Rule) record(w *window, now sat.Time, n int64) {
	if n == 0 {
		return
	}
	if len(w.slots) == 0 && r.Rate.Calendar != 0 {
		w.ends = r.expiry(now)
	}
	if count := len(w.slots); count == 0 || count < maxSlots && !r.sameSlot(w.slots[count-1].last, now) {
		w.slots = append(w.slots, slot{})
	}
	latest := &w.slots[len(w.slots)-1]
	n = min(n, MaxCount-latest.units) // an overdraft or an overrun may come on top of the whole count
	*latest, w.used = slot{now, latest.units + n}, w.used+n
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

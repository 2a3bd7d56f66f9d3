package limits

import (
	"slices"

	"github.com/sluicemq/sluice/internal/sat"
)

// A refund puts a counter where it would be had the real cost been charged in the first place. What time
// has freed meanwhile is not freed twice: a window gives back only what it still counts, and a bucket no
// more than its lowest level since the grant.

// maxTroughs bounds the lowest levels that a bucket remembers. Beyond it, refunds can only fall short.
const maxTroughs = 16

// refunds is kept from a counter's first reservation on.
type refunds struct {
	// from is the time of that reservation. An earlier one was charged to a counter that is gone.
	from sat.Time
	// troughs has a bucket's lowest level, in whole units, from each of these times on.
	troughs []slot
}

// Settles reports whether a grant can be an estimate, which Settle corrects.
func (r Rule) Settles() bool {
	return r.Algorithm == TokenBucket || r.Algorithm == SlidingWindow || r.Algorithm == FixedWindow
}

// Reserve follows a Take whose units are an estimate.
func (c *Counter) Reserve() {
	if c.refunds.from.IsZero() {
		c.refunds.from = c.at
	}
}

// Settle corrects the estimate that was reserved at the time began. An overrun is charged now, whether or
// not there is room.
func (r Rule) Settle(c *Counter, now, began sat.Time, estimate, used int64) {
	if !r.Counts() { // the key has been suspended or freed since, and what it used is still its to pay for
		r.Algorithm, r.Rate, r.Burst, r.Zone.Name = c.terms.algorithm, c.terms.rate, c.terms.capacity, c.terms.zone
	}
	if !r.Settles() {
		return
	}
	if used > estimate {
		r.Take(c, now, min(used-estimate, MaxCount))
		return
	}
	*c = r.advance(c, now)
	switch refund := estimate - max(used, 0); {
	case !c.refunds.from.DueBy(began):
	case r.Algorithm == TokenBucket:
		r.lower(c, began, estimate, refund)
	case r.expiry(began).After(c.at):
		c.window.refund(began, refund)
	}
}

func (r Rule) lower(c *Counter, began sat.Time, estimate, refund int64) {
	// Whatever troughs were merged, the level has not been below what is left of the estimate itself.
	left := r.Rate.volume(estimate).minus(r.Rate.drained(c.at.Sub(began))).divDown(int64(r.Rate.Per))
	troughs := c.refunds.troughs
	for _, t := range troughs {
		if t.last.After(began) {
			refund = min(refund, max(t.units, left))
		}
	}
	for i := range troughs {
		if troughs[i].last.After(began) {
			troughs[i].units = max(troughs[i].units-refund, 0)
		}
	}
	c.level = c.level.minus(r.Rate.volume(refund))
}

// noteTrough comes before the level rises.
func (c *Counter) noteTrough() {
	if c.refunds.from.IsZero() {
		return
	}
	now := slot{c.at, min(c.level.divDown(int64(c.terms.rate.Per)), MaxCount)}
	troughs := c.refunds.troughs
	for len(troughs) > 0 && troughs[len(troughs)-1].units >= now.units {
		troughs = troughs[:len(troughs)-1]
	}
	if len(troughs) > 0 && troughs[len(troughs)-1].last == now.last {
		return
	}
	if troughs = append(troughs, now); len(troughs) > maxTroughs {
		troughs = mergeClosest(troughs)
	}
	c.refunds.troughs = troughs
}

// mergeClosest joins the two neighbours that differ least, into the lower level at the later time.
func mergeClosest(troughs []slot) []slot {
	at := 0
	for i := range len(troughs) - 1 {
		if troughs[i+1].units-troughs[i].units < troughs[at+1].units-troughs[at].units {
			at = i
		}
	}
	troughs[at+1].units = min(troughs[at].units, troughs[at+1].units)
	return slices.Delete(troughs, at, at+1)
}

// refund takes units off the slot that has the grant of that time.
func (w *window) refund(granted sat.Time, units int64) {
	at := slices.IndexFunc(w.slots, func(s slot) bool { return !s.last.Before(granted) })
	if at < 0 {
		return
	}
	units = min(units, w.slots[at].units)
	w.used -= units
	if w.slots[at].units -= units; w.slots[at].units == 0 {
		w.slots = slices.Delete(w.slots, at, at+1)
	}
}

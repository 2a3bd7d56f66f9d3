package limits

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// Counter is what one key has used under one Rule. The zero value has used nothing.
// A copy shares memory with the original, so only one of the two may be kept.
type Counter struct {
	terms terms
	// at is the last use, as of which the fields below hold.
	at      sat.Time
	held    int64
	level   wide
	window  window
	circuit circuit
	warmth  time.Duration
	refunds refunds
	// gauge is nil unless the rule is adaptive.
	gauge *gauge
	// moved is when its key was given another rule, if that was after the last use.
	moved sat.Time
}

// terms is as much of a Rule as it takes to notice a change and to read a counter that
// was last used before it.
type terms struct {
	algorithm Algorithm
	rate      Rate
	capacity  int64
	zone      string
	adaptive  bool
}

func (r Rule) terms() terms { return terms{r.Algorithm, r.Rate, r.capacity(), r.Zone.Name, r.Adaptive} }

// Slots counts the parts of c that vary in number.
func (c *Counter) Slots() int {
	slots := len(c.window.slots) + len(c.circuit.tallies) + len(c.refunds.troughs)
	if c.gauge != nil {
		slots += gaugeSlots
	}
	return slots
}

// Clone is a copy that shares nothing with c.
func (c *Counter) Clone() Counter {
	clone := *c
	clone.window.slots, clone.circuit.tallies = slices.Clone(c.window.slots), slices.Clone(c.circuit.tallies)
	if clone.refunds.troughs = slices.Clone(c.refunds.troughs); c.gauge != nil {
		clone.gauge = new(*c.gauge)
	}
	return clone
}

// Move notes that c's key has another rule from now on, as Rule.Since does for all keys.
func (c *Counter) Move(now sat.Time) { c.moved = now }

// Reset forgets what was spent and learnt. The permits that are out still count.
func (c *Counter) Reset(now sat.Time) {
	now = sat.Latest(now, c.at)
	*c = Counter{terms: c.terms, at: now, held: c.held}
	if c.terms.algorithm == Breaker {
		c.circuit.changed = now
	}
}

// outdated reports whether c must be carried over to r. A rule that admits nothing or everything leaves it
// to its own terms, so that a key which comes back from one finds what it had spent.
func (r Rule) outdated(c *Counter) bool { return c.terms != r.terms() && r.Counts() }

// since is when c came under r, or was last used if that is later.
func (r Rule) since(c *Counter) sat.Time { return sat.Latest(sat.Latest(r.Since, c.moved), c.at) }

// advance is c as it stands at now under r. It writes to nothing that c refers to.
func (r Rule) advance(c *Counter, now sat.Time) Counter {
	now = sat.Latest(now, c.at)
	current := *c
	if r.outdated(c) {
		changed := r.since(c)
		if changed.After(now) {
			changed = now
		}
		current = r.adopt(c, changed)
	}
	if r.Algorithm == Breaker {
		r.Breaker.age(&current, now)
	}
	if current.gauge != nil && current.held == 0 && current.at.Add(gaugeLife).DueBy(now) {
		current.gauge = nil
	}
	current.drain(now)
	return current
}

// drain lets time pass under the counter's own terms.
func (c *Counter) drain(now sat.Time) {
	c.cool(now.Sub(c.at))
	c.level = c.level.minus(c.terms.rate.drained(now.Sub(c.at)))
	c.terms.expire(&c.window, now)
	c.at, c.moved = now, sat.Time{}
}

// adopt carries c over to r at the given time. What was spent stays spent, up to all that
// r allows: a change frees no more than it adds to the capacity, and locks nobody out for
// longer than r itself could.
func (r Rule) adopt(c *Counter, at sat.Time) Counter {
	old := *c
	old.drain(at)
	next := Counter{terms: r.terms(), at: at, held: old.held}
	switch r.Algorithm {
	case TokenBucket, LeakyBucket:
		next.warmth = min(old.warmth, r.WarmUp)
		next.level = r.Rate.volume(min(old.spent(), next.terms.capacity))
		if old.level != (wide{}) && old.spent() <= next.terms.capacity {
			// spent rounded the last unit up; hand back the part of it that had drained.
			drained := old.terms.rate.volume(old.spent()).minus(old.level).divDown(1)
			rescaled := product(drained, int64(r.Rate.Per)).divDown(int64(old.terms.rate.Per))
			next.level = next.level.minus(product(rescaled, 1))
		}
	case SlidingWindow, FixedWindow:
		switch {
		case r.Algorithm == SlidingWindow && old.window.used > 0:
			next.window = window{slots: old.window.slots, used: old.window.used}
		case r.Rate.Calendar != 0: // the period ends when it would anyway, and a bill needs the whole of it
			r.record(&next.window, at, old.spent())
		default:
			r.record(&next.window, at, min(old.spent(), r.Rate.Count))
		}
	case Breaker:
		next.circuit = old.circuit
	case Concurrency:
		if r.Adaptive {
			next.gauge = old.gauge
		}
	}
	if old.terms.keepsRefundsUnder(next.terms) && old.spent() <= next.terms.capacity {
		next.refunds = old.refunds
	}
	return next
}

// keepsRefundsUnder reports whether the next terms differ only in how much they allow. A bucket that has
// slowed down could no longer tell how much of an estimate has drained.
func (t terms) keepsRefundsUnder(next terms) bool {
	slower := t.algorithm == TokenBucket && next.rate.Count < t.rate.Count
	t.rate.Count, t.capacity = next.rate.Count, next.capacity
	return t == next && !slower
}

// spent is the units in use, rounded up.
func (c *Counter) spent() int64 {
	switch c.terms.algorithm {
	case TokenBucket, LeakyBucket:
		return c.level.divUp(int64(c.terms.rate.Per))
	case Concurrency:
		return c.held
	default:
		return c.window.used
	}
}

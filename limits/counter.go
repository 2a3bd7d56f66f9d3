package limits

import (
	"unsafe"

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
}

// terms is as much of a Rule as it takes to notice a change and to read a counter that
// was last used before it.
type terms struct {
	algorithm Algorithm
	rate      Rate
	capacity  int64
}

func (r Rule) terms() terms { return terms{r.Algorithm, r.Rate, r.capacity()} }

// Size is roughly the bytes of memory that c occupies.
func (c *Counter) Size() int {
	return int(unsafe.Sizeof(*c)) +
		cap(c.window.slots)*int(unsafe.Sizeof(slot{})) +
		cap(c.circuit.tallies)*int(unsafe.Sizeof(tally{}))
}

// Slots counts the parts of c that vary in number.
func (c *Counter) Slots() int { return len(c.window.slots) + len(c.circuit.tallies) }

// advance is c as it stands at now under r. It writes to nothing that c refers to.
func (r Rule) advance(c *Counter, now sat.Time) Counter {
	now = sat.Latest(now, c.at)
	current := *c
	if c.terms != r.terms() {
		changed := sat.Latest(r.Since, c.at)
		if changed.After(now) {
			changed = now
		}
		current = r.adopt(c, changed)
	}
	if r.Algorithm == Breaker {
		r.Breaker.age(&current, now)
	}
	current.drain(now)
	return current
}

// drain lets time pass under the counter's own terms.
func (c *Counter) drain(now sat.Time) {
	c.level = c.level.minus(c.terms.rate.drained(now.Sub(c.at)))
	c.terms.expire(&c.window, now)
	c.at = now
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
		next.level = r.Rate.volume(min(old.spent(), next.terms.capacity))
		if old.level != (wide{}) && old.spent() <= next.terms.capacity {
			// spent rounded the last unit up; hand back the part of it that had drained.
			drained := old.terms.rate.volume(old.spent()).minus(old.level).divDown(1)
			rescaled := product(drained, int64(r.Rate.Per)).divDown(int64(old.terms.rate.Per))
			next.level = next.level.minus(product(rescaled, 1))
		}
	case SlidingWindow, FixedWindow:
		if r.Algorithm == SlidingWindow && old.window.used > 0 {
			next.window = old.window
		} else {
			r.record(&next.window, at, min(old.spent(), r.Rate.Count))
		}
	case Breaker:
		next.circuit = old.circuit
	case Concurrency:
	}
	return next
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

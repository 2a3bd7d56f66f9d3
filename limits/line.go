package limits

import (
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// Line is the requests that will be granted first: the sum of their units, and the most that one asks for.
type Line struct{ Units, Largest int64 }

// With is the line with a request for n more units.
func (l Line) With(n int64) Line {
	return Line{sat.SizeOf(l.Units).Plus(sat.SizeOf(n)).Int64(), max(l.Largest, n)}
}

// WaitBehind is a time after which n units will be granted, if each request of the line takes its own as
// soon as it can and nobody else takes any. It is 0 for a rule that has no stock for a line to use up, or
// whose stock time does not refill.
func (r Rule) WaitBehind(c *Counter, now sat.Time, ahead Line, n int64) time.Duration {
	if !r.Settles() || !r.Counts() {
		return 0
	}
	current, all := r.advance(c, now), ahead.With(r.needs(n))
	if r.Algorithm == TokenBucket {
		return r.Rate.drainTime(current.level.plus(product(all.Units, r.price(current.warmth))).minus(r.Rate.volume(r.Burst)))
	}
	if all.Units <= r.Rate.Count {
		r.Overdraft = false
		return r.checkWindow(&current.window, current.at, all.Units).RetryAfter
	}
	// A period that leaves somebody waiting has no room for the largest, and two in a row grant more than the count.
	least := max(r.Rate.Count-all.Largest+1, (r.Rate.Count+1)/2)
	later := product((all.Units-1)/least, int64(r.longestPeriod())).divDown(1)
	return current.at.Add(r.terms().emptyIn(&current.window, current.at)).Add(time.Duration(later)).Sub(current.at)
}

// longestPeriod is the most that a window counts a grant for.
func (r Rule) longestPeriod() time.Duration {
	switch per := r.Rate.Per; {
	case r.Rate.Calendar != 0:
		return per + per/24 // a day can have 25 hours, and a month 31 days and one
	case r.Algorithm == SlidingWindow && r.Rate.Count > windowSlices:
		return per + per/windowSlices + 1
	default:
		return per
	}
}

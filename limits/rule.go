package limits

import (
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// Algorithm names a way of limiting. Each states its bound below; a span of time includes
// its start and not its end.
type Algorithm string

const (
	// TokenBucket admits at most Burst + Rate×T in any span T.
	TokenBucket Algorithm = "token-bucket"
	// LeakyBucket gives each grant a start, at most MaxWait away, by which all but Burst-1
	// of the units before it have drained at Rate. So at most Burst + Rate×T single units
	// start in any span T, and with a Burst of 1 they are evenly spaced.
	LeakyBucket Algorithm = "leaky-bucket"
	// SlidingWindow admits at most Rate.Count in any span of Rate.Per. Up to a count of 128
	// it refuses nothing else; above, a grant may be counted for 1/128 of the period longer.
	SlidingWindow Algorithm = "sliding-window"
	// FixedWindow admits at most Rate.Count between two multiples of Rate.Per, or in a period of
	// the calendar, and so up to twice that in a span that crosses an edge.
	FixedWindow Algorithm = "fixed-window"
	// Concurrency has at most Limit permits out at once.
	Concurrency Algorithm = "concurrency"
	// Breaker admits everything while closed, nothing while open, and while half-open awaits
	// at most Probes calls at a time. See BreakerRule.
	Breaker Algorithm = "breaker"
)

// Rule is one limit, with its defaults filled in: the fields that its algorithm reads are
// positive and within MaxCount and MaxDuration. Only Rate.Count and Limit may be 0 or Unlimited.
//
// Every method treats a time before the counter's last use as that last use.
type Rule struct {
	Algorithm    Algorithm
	Rate         Rate
	Burst, Limit int64
	// MaxWait is the furthest ahead that a leaky bucket grants a start.
	MaxWait time.Duration
	// WarmUp is how long a bucket under full load takes from a third of its rate to all of it.
	WarmUp time.Duration
	// Zone has the clocks that a Rate.Calendar goes by.
	Zone Zone
	// Overdraft grants any request while a unit is left, so the bound can be passed by all but one of its units.
	Overdraft bool
	// Adaptive makes Limit the ceiling of one that follows the outcomes of permits.
	Adaptive bool
	Breaker  BreakerRule
	// Since is when this rule replaced another. A counter last used under a different rule
	// follows that one until Since, and then carries what it has spent over to this one.
	Since sat.Time
}

// Verdict is the answer to a request for some units.
type Verdict struct {
	OK bool
	// Never says that waiting cannot help: the request is larger than the rule can grant.
	Never bool
	// RetryAfter is how long until the same request would be granted, if nothing else is.
	// It is 0 for a concurrency limit, where only a Return helps.
	RetryAfter time.Duration
	// Delay is how much later than now a leaky bucket's grant starts.
	Delay time.Duration
	// Remaining is what is left of Limit, after the grant if there is one. Both are 0 where
	// the rule is unlimited.
	Remaining, Limit int64
	// Reset is how long until all of Limit is available again, where time alone does that.
	Reset time.Duration
	// Surcharge is what a cold token bucket takes for the grant beyond its units, as a share of them.
	Surcharge Ratio
}

// Closed reports whether r admits nothing.
func (r Rule) Closed() bool { return r.stated() == 0 }

// Unlimited reports whether r admits everything.
func (r Rule) Unlimited() bool { return r.stated() == Unlimited }

// Counts reports whether a grant changes a counter. It does not under a rate of none or all.
func (r Rule) Counts() bool { return r.Holds() || !r.Closed() && !r.Unlimited() }

func (r Rule) stated() int64 {
	switch r.Algorithm {
	case Concurrency:
		return r.Limit
	case Breaker:
		return r.Breaker.Probes
	default:
		return r.Rate.Count
	}
}

// needs is the room that a request for n units must find.
func (r Rule) needs(n int64) int64 {
	if r.Overdraft {
		return min(n, 1)
	}
	return n
}

// Check says whether n units can be granted at now, and changes nothing. A leaky bucket
// delays a grant by no more than patience.
func (r Rule) Check(c *Counter, now sat.Time, n int64, patience time.Duration) Verdict {
	limit := r.capacity()
	switch {
	case r.Unlimited():
		return Verdict{OK: n >= 0, Never: n < 0}
	case r.Closed():
		return Verdict{Never: true}
	case n < 0:
		return Verdict{Never: true, Limit: limit}
	}
	current := r.advance(c, now)
	var v Verdict
	switch r.Algorithm {
	case TokenBucket:
		v = r.checkTokens(&current, n)
	case LeakyBucket:
		v = r.checkPace(&current, n, patience)
	case SlidingWindow, FixedWindow:
		v = r.checkWindow(&current.window, current.at, n)
	case Concurrency:
		return r.checkPermits(&current, n)
	case Breaker:
		return r.Breaker.check(&current.circuit, current.at)
	}
	if v.Limit = limit; r.needs(n) > limit {
		v.Never, v.RetryAfter = true, 0
	}
	return v
}

// checkPermits lets a request that is above an adaptive limit, and within its ceiling, go alone.
func (r Rule) checkPermits(c *Counter, n int64) Verdict {
	limit := r.limitNow(c)
	v := checkRoom(limit-c.held, n)
	if v.Limit, v.Never = limit, n > r.Limit; !v.OK && !v.Never && c.held == 0 {
		v.OK, v.Remaining = true, 0
	}
	return v
}

// checkRoom grants n if it fits in room, which a lowered limit can make negative.
func checkRoom(room, n int64) Verdict {
	if n > room {
		return Verdict{Remaining: max(room, 0)}
	}
	return Verdict{OK: true, Remaining: room - n}
}

// Take charges n units that Check has just granted.
func (r Rule) Take(c *Counter, now sat.Time, n int64) {
	if !r.Counts() {
		return
	}
	*c = r.advance(c, now)
	switch r.Algorithm {
	case TokenBucket, LeakyBucket:
		r.fill(c, min(n, maxDebt))
	case SlidingWindow, FixedWindow:
		r.record(&c.window, c.at, n)
	case Concurrency:
		c.hold(n)
		r.noteLoad(c, n)
	case Breaker:
		c.hold(n)
		c.circuit.admit(c.at)
	}
}

// hold caps the sum, since a breaker and an unlimited rule grant any n.
func (c *Counter) hold(n int64) { c.held += min(n, MaxCount-c.held) }

// Used is the units that count against r at now, rounded up. An overdraft or an overrun can take it past the limit.
func (r Rule) Used(c *Counter, now sat.Time) int64 {
	current := r.advance(c, now)
	return current.spent()
}

// Holds reports whether a grant is a permit, which must come back through Return.
func (r Rule) Holds() bool { return r.Algorithm == Concurrency || r.Algorithm == Breaker }

// Return gives back a permit for n units. It is due even if the rule has since changed to
// one that holds nothing, because the rule may change back.
func (r Rule) Return(c *Counter, now sat.Time, n int64, o Outcome) {
	*c = r.advance(c, now)
	c.held -= min(max(n, 0), c.held)
	if r.Algorithm == Breaker {
		r.Breaker.report(&c.circuit, c.at, o)
	}
	if c.gauge != nil && r.Adaptive {
		c.gauge.report(c, n, o)
	}
}

// IdleAt is the time from which c acts like a counter that was never used, and may be
// forgotten. It is sat.Never while permits are out, and if that time is too far off to count to.
func (r Rule) IdleAt(c *Counter) sat.Time {
	if c.held > 0 {
		return sat.Never
	}
	if c.terms == (terms{}) {
		return sat.Time{}
	}
	current := *c
	if r.outdated(c) {
		current = r.adopt(c, r.since(c))
	}
	switch t := current.terms; {
	case t.algorithm == TokenBucket || t.algorithm == LeakyBucket:
		return current.at.Add(t.rate.drainTime(current.level)).Add(current.warmth)
	case t.algorithm == SlidingWindow || t.algorithm == FixedWindow:
		return current.at.Add(t.emptyIn(&current.window, current.at))
	case t.algorithm == Breaker:
		return r.Breaker.idleAt(&current.circuit, current.at)
	case current.gauge != nil:
		return current.at.Add(gaugeLife)
	default:
		return current.at
	}
}

// capacity is the most units that one request may ask for, unless it may overdraw.
func (r Rule) capacity() int64 {
	switch r.Algorithm {
	case TokenBucket:
		return r.Burst
	case LeakyBucket:
		queued := min(r.Rate.drained(r.MaxWait).divDown(int64(r.Rate.Per)), MaxCount)
		return max(r.Rate.Count, r.Burst+queued)
	case SlidingWindow, FixedWindow:
		return r.Rate.Count
	default:
		return min(r.Limit, MaxCount)
	}
}

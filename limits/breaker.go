package limits

import (
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// BreakerRule says when a breaker opens and how it recovers.
//
// It opens once the last Window holds at least MinCalls outcomes, of which FailureRatio
// failed or SlowRatio took SlowCall or longer. After OpenFor it is half-open and lets Probes
// calls through: it closes when all have succeeded in time, and opens again when one has
// not. Probes that stay silent for OpenFor make way for new ones.
type BreakerRule struct {
	FailureRatio, SlowRatio Ratio
	// SlowCall is 0 when no call counts as slow.
	SlowCall, OpenFor, Window time.Duration
	MinCalls, Probes          int64
}

// Result is how a call ended.
type Result uint8

const (
	// Succeeded is a call that did its work.
	Succeeded Result = iota
	// Failed is a call that counts against the breaker.
	Failed
	// Abandoned says nothing about health: the call never ran, or its holder is gone.
	Abandoned
)

// Outcome is what the holder of a permit reports with it.
type Outcome struct {
	Result Result
	Took   time.Duration
	// Began is the time of the grant. It tells a probe from a call that was already
	// running when the breaker opened.
	Began sat.Time
}

const (
	// breakerSlices is how finely outcomes age: one may be forgotten a tenth of Window early.
	breakerSlices = 10
	maxTallies    = breakerSlices + 1
	// forgetAfter closes a half-open breaker that nobody calls, so that its key can expire.
	forgetAfter = time.Hour
)

type circuit struct {
	// tripped is true while open or half-open, and changed is when it last opened or closed.
	tripped bool
	changed sat.Time
	tallies []tally
	// probing counts the probes still awaited, which were all granted from probedAt on.
	probing, passed int64
	probedAt        sat.Time
}

// tally is the outcomes of one slice of the window, dated by the first of them.
type tally struct {
	first               sat.Time
	calls, failed, slow int64
}

// State is "closed", "open" or "half-open".
func (r Rule) State(c *Counter, now sat.Time) string {
	current := r.advance(c, now)
	switch {
	case !current.circuit.tripped:
		return "closed"
	case current.at.Before(r.Breaker.halfOpenAt(&current.circuit)):
		return "open"
	default:
		return "half-open"
	}
}

func (b BreakerRule) halfOpenAt(c *circuit) sat.Time { return c.changed.Add(b.OpenFor) }

// idleAt is when c, last used at the given time, has nothing left to remember.
func (b BreakerRule) idleAt(c *circuit, used sat.Time) sat.Time {
	switch {
	case c.tripped:
		return sat.Latest(b.halfOpenAt(c), used).Add(forgetAfter)
	case len(c.tallies) > 0:
		return sat.Latest(c.tallies[len(c.tallies)-1].first.Add(b.Window), used)
	default:
		return used
	}
}

// age drops the outcomes and the probes that are too old at now.
func (b BreakerRule) age(counter *Counter, now sat.Time) {
	c := &counter.circuit
	if c.tripped && counter.held == 0 && b.idleAt(c, counter.at).DueBy(now) {
		*c = circuit{}
	}
	for len(c.tallies) > 0 && c.tallies[0].first.Add(b.Window).DueBy(now) {
		c.tallies = c.tallies[1:]
	}
	if c.probedAt.Add(b.OpenFor).DueBy(now) {
		c.probing = 0
	}
}

func (b BreakerRule) check(c *circuit, now sat.Time) Verdict {
	if !c.tripped {
		return Verdict{OK: true, Remaining: b.Probes, Limit: b.Probes}
	}
	next := b.halfOpenAt(c)
	if next.DueBy(now) {
		// A lowered Probes may already be met; one more probe then closes the breaker.
		if room := max(b.Probes-c.passed, 1) - c.probing; room > 0 {
			return Verdict{OK: true, Remaining: room - 1, Limit: b.Probes}
		}
		next = c.probedAt.Add(b.OpenFor)
	}
	wait := next.Sub(now)
	return Verdict{RetryAfter: wait, Reset: wait, Limit: b.Probes}
}

func (c *circuit) admit(now sat.Time) {
	if !c.tripped {
		return
	}
	if c.probing == 0 {
		c.probedAt = now
	}
	c.probing++
}

func (b BreakerRule) report(c *circuit, now sat.Time, o Outcome) {
	slow := b.SlowCall > 0 && o.Took >= b.SlowCall
	switch {
	case c.tripped && o.Began.After(c.changed):
		b.reportProbe(c, now, o, slow)
	case !c.tripped && !o.Began.Before(c.changed) && o.Result != Abandoned:
		b.count(c, now, o.Result == Failed, slow)
		if b.unhealthy(c.tallies) {
			*c = circuit{tripped: true, changed: now}
		}
	}
}

// reportProbe heeds an expired probe too, or calls slower than OpenFor could never close
// the breaker.
func (b BreakerRule) reportProbe(c *circuit, now sat.Time, o Outcome, slow bool) {
	if c.probing > 0 && !o.Began.Before(c.probedAt) {
		c.probing--
	}
	switch {
	case o.Result == Abandoned:
	case o.Result == Failed || slow:
		*c = circuit{tripped: true, changed: now}
	case c.passed+1 >= b.Probes:
		*c = circuit{changed: now}
	default:
		c.passed++
	}
}

func (b BreakerRule) count(c *circuit, now sat.Time, failed, slow bool) {
	if n := len(c.tallies); n == 0 || n < maxTallies && !sameSlice(c.tallies[n-1].first, now, b.Window, breakerSlices) {
		c.tallies = append(c.tallies, tally{first: now})
	}
	latest := &c.tallies[len(c.tallies)-1]
	latest.calls++
	if failed {
		latest.failed++
	}
	if slow {
		latest.slow++
	}
}

func (b BreakerRule) unhealthy(tallies []tally) bool {
	var calls, failed, slow int64
	for _, t := range tallies {
		calls, failed, slow = calls+t.calls, failed+t.failed, slow+t.slow
	}
	return calls >= b.MinCalls && (b.FailureRatio.reached(failed, calls) || b.SlowRatio.reached(slow, calls))
}

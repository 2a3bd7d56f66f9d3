package limits

import (
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// An adaptive limit rests on Little's law. Up to a backend's capacity a call takes the same time, its
// baseline, however many run. Beyond it they queue, and the time grows in step with their number. So the
// limit grows while calls take the baseline, and holds once they take a little longer.
//
// The lowest latency ever seen was turned down as the baseline: noise drags it down, and a backend that
// has become slower for good looks overloaded for ever. Instead a probe lowers the limit for a round, and
// sees whether latency falls with it.

// Latencies are in percent of the baseline, and new limits in percent of the old.
const (
	// Below idleLatency the limit grows by leap, and below busyLatency by step. Neither takes it past overloadLatency.
	idleLatency, leap = 105, 140
	busyLatency, step = 115, 125
	// Up to graveLatency it may be noise, and the limit is trimmed a few times before a probe.
	overloadLatency, graveLatency = 145, 180
	// aimedLatency is where a probe leaves the limit.
	aimedLatency = 130
	// probeDepth is the share of the supposed capacity at which a probe runs, and sameWithin how far two
	// latencies may be apart and count as equal.
	probeDepth, sameWithin = 70, 15
)

const (
	firstLimit = 20
	// fewCalls is a load so light that there is nothing to shed.
	fewCalls = 4
	// These are in rounds. Without regular probes a backend that has slowly become faster would keep a queue.
	probeEvery, probeSoon = 32, 2
	// waryRounds follow failures, and grow the limit only a little.
	waryRounds = 8
	// A share of failures counts as overload if it is failureMargin above one and a half times the usual one,
	// or above mostFailures.
	failureMargin, mostFailures = Whole / 10, Whole / 2

	// gaugeLife is how long a counter that nobody uses keeps what it has learnt.
	gaugeLife = 10 * time.Minute
	// gaugeSlots is its size, in those of a window.
	gaugeSlots = 4
)

// gauge is what a counter has learnt of its backend.
type gauge struct {
	limit    int64
	baseline time.Duration
	round    round
	probe    probe
	// usual is the share of failures that has nothing to do with load, and shed that of the last round if it cut the limit.
	usual, shed      Ratio
	untilProbe, wary int64
}

// probe is a search for the baseline, from a load at which calls took the time loaded. It is zero while there is none.
type probe struct {
	from             int64
	loaded, previous time.Duration
}

func (r Rule) limitNow(c *Counter) int64 {
	switch {
	case !r.Adaptive:
		return r.Limit
	case c.gauge == nil:
		return min(firstLimit, r.Limit)
	default:
		return min(c.gauge.limit, r.Limit)
	}
}

// noteLoad follows a grant of n.
func (r Rule) noteLoad(c *Counter, n int64) {
	if !r.Adaptive {
		return
	}
	limit := r.limitNow(c)
	if c.gauge == nil {
		c.gauge = &gauge{round: round{began: c.at}}
	}
	g := c.gauge
	g.limit, g.round.peak, g.round.full = limit, max(g.round.peak, c.held), g.round.full || c.held+n > limit
}

func (g *gauge) report(c *Counter, n int64, o Outcome) {
	if g.round.count(c.at, n, o); !g.round.complete(c.at) {
		return
	}
	old, load, ceiling := g.limit, g.round.peak, c.terms.capacity
	g.adjust(c.at, ceiling)
	g.limit = max(min(g.limit, ceiling), 1)
	if g.round = (round{began: c.at, peak: c.held}); g.limit != old {
		g.round.unsettled = min(g.limit, percentOf(load, leap))
	}
}

// adjust ends a round.
func (g *gauge) adjust(now sat.Time, ceiling int64) {
	r := &g.round
	load, latency, failures := min(g.limit, r.peak), r.latency(), r.failures()
	g.untilProbe, g.wary = max(g.untilProbe-1, 0), max(g.wary-1, 0)
	if !r.full && load < fewCalls {
		g.baseline, g.usual, g.shed, g.probe = latency, failures, 0, probe{}
		return
	}
	if failures > min(g.usual*3/2+failureMargin, mostFailures) {
		g.shedFailures(load, failures, r.served(now))
		return
	}
	if g.shed = 0; failures < g.usual {
		g.usual -= (g.usual - failures) / 16
	}
	if g.baseline == 0 {
		g.baseline = latency
	}
	switch percent := scale(100, latency, g.baseline); {
	case g.probe.from != 0:
		g.continueProbe(load, latency)
	case percent > overloadLatency && percent < graveLatency && g.untilProbe > 0:
		g.limit, g.untilProbe = scale(percentOf(load, aimedLatency), g.baseline, latency), max(g.untilProbe-probeEvery/4, 0)
	case percent > overloadLatency, r.full && g.untilProbe == 0 && (percent >= busyLatency || g.limit == ceiling):
		g.probe = probe{from: load, loaded: latency, previous: latency}
		g.limit = max(scale(load, min(g.baseline, latency)*probeDepth/100, latency), load/4)
	case r.full && percent < busyLatency:
		g.grow(percent)
	}
	if g.probe.from == 0 && latency < g.baseline {
		g.baseline -= (g.baseline - latency) / 4
	}
}

func (g *gauge) grow(latency int64) {
	by := int64(step)
	switch {
	case g.wary > 0:
		by = 100 + (step-100)/4
	case latency < idleLatency:
		by = leap
	}
	if g.limit = max(percentOf(g.limit, by), g.limit+1); latency < 100-sameWithin {
		g.untilProbe = 0 // the baseline is too high, and nothing says by how much
	}
}

// shedFailures cuts the limit to the calls that the backend got through. Failures that a cut does not lessen are its own.
func (g *gauge) shedFailures(load int64, failures Ratio, served int64) {
	if g.shed > 0 && failures > g.shed*2/3 {
		g.usual = failures
	}
	g.limit, g.shed, g.wary, g.probe = max(min(served, load-1), load/2), failures, waryRounds, probe{}
}

// continueProbe goes lower until latency is the known baseline or stops falling.
func (g *gauge) continueProbe(load int64, latency time.Duration) {
	p, percent := &g.probe, scale(100, latency, g.baseline)
	// One that met a surprise may have run while the backend was changing, so another soon follows.
	next := int64(probeSoon)
	switch {
	case percent >= 100-sameWithin && percent <= 100+sameWithin:
		if g.baseline = (g.baseline + latency) / 2; scale(100, p.loaded, g.baseline) < graveLatency {
			next = probeEvery
		}
	case load > 1 && scale(100, latency, p.previous) < 100-sameWithin:
		g.limit, p.previous = percentOf(load, probeDepth), latency
		return
	default:
		g.baseline = min(latency, p.loaded)
	}
	g.limit = scale(percentOf(p.from, aimedLatency), min(g.baseline, p.loaded), p.loaded)
	g.probe, g.untilProbe = probe{}, next
}

func percentOf(n, percent int64) int64 { return product(n, percent).divDown(100) }

// scale is n times the ratio of two latencies, to the nearest whole number.
func scale(n int64, a, b time.Duration) int64 {
	return product(n, int64(a)).plus(product(int64(b/2), 1)).divDown(int64(max(b, 1)))
}

package limits

import (
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

const (
	// A round has at least leastCalls and lasts shortestRound. It goes on until its mean latency is known to
	// one part in precision, or it has mostCalls.
	leastCalls, mostCalls = 10, 512
	shortestRound         = 100 * time.Millisecond
	precision             = 20
	// One that has failures goes on until it has enough calls to trust their share, or most have failed.
	enoughFailures, enoughCalls = 16, 64
	// longestCall keeps the square of a latency in microseconds within 63 bits.
	longestCall = 30 * time.Minute
)

// round is the calls that ended under one adaptive limit.
type round struct {
	began sat.Time
	// unsettled is the units that must pass under a new limit before anything is counted.
	unsettled int64
	// peak is the most units that were out, and full says that the limit was reached.
	peak          int64
	full          bool
	calls, failed int64
	// The rest sums over the calls that succeeded: their microseconds, the squares of those, and those times their units.
	micros        int64
	squares, busy wide
}

func (r *round) count(now sat.Time, n int64, o Outcome) {
	switch {
	case o.Result == Abandoned:
	case r.unsettled > 0 && o.Began.Before(r.began):
	case r.unsettled > 0:
		if r.unsettled = max(r.unsettled-max(n, 1), 0); r.unsettled == 0 {
			r.began = now
		}
	case o.Result == Failed:
		r.calls, r.failed = r.calls+1, r.failed+1
	default:
		// Deliveries that are acked together all report the time of the longest.
		micros := max(min(o.Took, now.Sub(o.Began), longestCall).Microseconds(), 1)
		r.calls, r.micros = r.calls+1, r.micros+micros
		r.squares, r.busy = r.squares.plus(product(micros, micros)), r.busy.plus(product(micros, max(n, 0)))
	}
}

func (r *round) complete(now sat.Time) bool {
	if r.calls < leastCalls || now.Sub(r.began) < max(shortestRound, r.latency()*3/2) {
		return false
	}
	if r.failed >= enoughFailures && r.failures() > mostFailures {
		return true
	}
	return (r.failed == 0 || r.calls >= enoughCalls) && r.precise()
}

// precise compares the standard error of the mean latency with the mean, both squared.
func (r *round) precise() bool {
	succeeded, mean := r.calls-r.failed, r.latency().Microseconds()
	variance := max(r.squares.divDown(max(succeeded, 1))-mean*mean, 0)
	return r.calls >= mostCalls || !product(mean*mean, succeeded).less(product(variance, precision*precision))
}

// latency is the mean of the calls that succeeded.
func (r *round) latency() time.Duration {
	return time.Duration(r.micros/max(r.calls-r.failed, 1)) * time.Microsecond
}

func (r *round) failures() Ratio {
	return Ratio(product(r.failed, int64(Whole)).divDown(max(r.calls, 1)))
}

// served is how many units the backend had at work on average, in calls that succeeded.
func (r *round) served(now sat.Time) int64 {
	return r.busy.divUp(max(now.Sub(r.began).Microseconds(), 1))
}

package middleware

import (
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/sluicemq/sluice/limits"
)

// defaultTimeout is how long a guard gives the cluster to answer, unless Timeout says.
const defaultTimeout = 250 * time.Millisecond

// Option changes how a Guard admits calls.
type Option func(*settings)

type settings struct {
	wait, timeout time.Duration
	cost          func(*http.Request) int64
	logger        *slog.Logger
	// parts has one for each quota.
	parts []part
	// throttled is what that outcome counts as.
	throttled Outcome
	// admitsInOutage is limited by localRule, if that is not nil, and by the parts' own.
	admitsInOutage bool
	localRule      *limits.Rule
}

func defaults(quotas string) settings {
	return settings{
		timeout:   defaultTimeout,
		cost:      func(*http.Request) int64 { return 1 },
		logger:    slog.Default(),
		parts:     partsOf(quotas),
		throttled: Abandoned,
	}
}

// MaxWait lets a call wait for up to d, and a leaky bucket pace it.
func MaxWait(d time.Duration) Option {
	return func(s *settings) { s.wait = min(max(d, 0), limits.MaxDuration) }
}

// Timeout is how long the cluster may take to answer, beyond any MaxWait, before it counts as
// unreachable. It is 250 ms by default. Only the calls under way when an outage begins wait that long.
func Timeout(d time.Duration) Option {
	return func(s *settings) { s.timeout = min(d, limits.MaxDuration) }
}

// Cost makes an HTTP request cost what f says, such as its size, and at least 1.
func Cost(f func(*http.Request) int64) Option {
	return func(s *settings) {
		s.cost = func(r *http.Request) int64 { return min(max(f(r), 1), limits.MaxCount) }
	}
}

// FailThrottled counts a 429 or ResourceExhausted as a failure, so that an adaptive quota finds the capacity of a
// backend that turns calls away and does not slow down. By default such a call counts neither way.
func FailThrottled() Option { return func(s *settings) { s.throttled = Failed } }

// Logger hears of outages and of mistakes in the setup; slog.Default by default.
func Logger(logger *slog.Logger) Option { return func(s *settings) { s.logger = logger } }

// OrRefuse refuses every call while the cluster cannot be reached. It is the default, and the
// only choice under which a quota's bound always holds.
func OrRefuse() Option { return func(s *settings) { s.admitsInOutage = false } }

// OrAllow admits every call while the cluster cannot be reached.
func OrAllow() Option { return orLocal(nil) }

// OrLocalRate admits count units in every period for each key while the cluster cannot be
// reached, by a token bucket in this guard alone. It panics unless both are positive.
//
// Each key of [KeyFor] has a bucket too, and all are charged or none. They count the call's own cost,
// since those of [CostFor] and [Reserve] are in other units: for these there is [OrLocalRateFor].
func OrLocalRate(count int64, period time.Duration) Option { return orLocal(localRate(count, period)) }

// OrLocalRateFor is OrLocalRate for one quota, with that quota's key and cost. It settles an estimate as the cluster
// would. The guard's other quotas admit everything, unless OrLocalRate or OrLocalConcurrency is given too.
func OrLocalRateFor(quota string, count int64, period time.Duration) Option {
	rule := localRate(count, period)
	return func(s *settings) { s.admitsInOutage, s.part(quota).local = true, rule }
}

func localRate(count int64, period time.Duration) *limits.Rule {
	rate := limits.Rate{Count: count, Per: period}
	if !rate.Valid() {
		panic(fmt.Sprintf("middleware: %d in %v is no rate; give OrLocalRate a positive count and period", count, period))
	}
	return &limits.Rule{Algorithm: limits.TokenBucket, Rate: rate, Burst: count}
}

// OrLocalConcurrency admits limit units at once for each key while the cluster cannot be
// reached, counted in this guard alone. It panics unless limit is positive.
func OrLocalConcurrency(limit int64) Option {
	if limit < 1 {
		panic(fmt.Sprintf("middleware: %d is no limit; give OrLocalConcurrency 1 or more", limit))
	}
	return orLocal(&limits.Rule{Algorithm: limits.Concurrency, Limit: min(limit, limits.MaxCount)})
}

func orLocal(rule *limits.Rule) Option {
	return func(s *settings) { s.admitsInOutage, s.localRule = true, rule }
}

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
	// unreachable answers in the cluster's place.
	unreachable func(quotas, key string, n int64) (Pass, error)
}

func defaults() settings {
	return settings{
		timeout:     defaultTimeout,
		cost:        func(*http.Request) int64 { return 1 },
		logger:      slog.Default(),
		unreachable: refuseAll,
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

// Logger hears of outages and of mistakes in the setup; slog.Default by default.
func Logger(logger *slog.Logger) Option { return func(s *settings) { s.logger = logger } }

// OrRefuse refuses every call while the cluster cannot be reached. It is the default, and the
// only choice under which a quota's bound always holds.
func OrRefuse() Option { return func(s *settings) { s.unreachable = refuseAll } }

// OrAllow admits every call while the cluster cannot be reached.
func OrAllow() Option {
	return func(s *settings) {
		s.unreachable = func(string, string, int64) (Pass, error) { return Pass{}, nil }
	}
}

// OrLocalRate admits count units in every period for each key while the cluster cannot be
// reached, by a token bucket in this guard alone. It panics unless both are positive.
func OrLocalRate(count int64, period time.Duration) Option {
	rate := limits.Rate{Count: count, Per: period}
	if !rate.Valid() {
		panic(fmt.Sprintf("middleware: %d in %v is no rate; give OrLocalRate a positive count and period", count, period))
	}
	return orLocal(limits.Rule{Algorithm: limits.TokenBucket, Rate: rate, Burst: count})
}

// OrLocalConcurrency admits limit units at once for each key while the cluster cannot be
// reached, counted in this guard alone. It panics unless limit is positive.
func OrLocalConcurrency(limit int64) Option {
	if limit < 1 {
		panic(fmt.Sprintf("middleware: %d is no limit; give OrLocalConcurrency 1 or more", limit))
	}
	return orLocal(limits.Rule{Algorithm: limits.Concurrency, Limit: min(limit, limits.MaxCount)})
}

func orLocal(rule limits.Rule) Option {
	return func(s *settings) { s.unreachable = newLocal(rule).enter }
}

package account

import (
	"fmt"
	"math"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

func quotaRefusal(rule limits.Rule, s Shortage) *refusal.Error {
	subject := fmt.Sprintf("quota %q", s.Name)
	if s.Key != "" {
		subject += fmt.Sprintf(" for %q", s.Key)
	}
	r := &refusal.Error{Code: refusal.QuotaExceeded, Limit: s.Name, RetryAfter: max(s.RetryAfter, time.Millisecond)}
	retry := limits.FormatDuration((min(r.RetryAfter, math.MaxInt64-time.Millisecond) + time.Millisecond - 1).Truncate(time.Millisecond))
	switch {
	case rule.Closed():
		r.RetryAfter = 0
		r.Message = fmt.Sprintf("%s allows nothing, so waiting will not help; ask for another plan or override", subject)
	case s.Final:
		r.Code, r.RetryAfter = refusal.OverBurst, 0
		r.Message = fmt.Sprintf("%s can never grant %d at once, as its most is %d; ask for fewer or raise it with `sluice quota set`",
			subject, s.Amount.Int64(), max(s.verdict.Limit, rule.Limit))
	case rule.Algorithm == limits.Breaker:
		r.Code = refusal.BreakerOpen
		r.Message = fmt.Sprintf("%s is a breaker that has opened, as too many calls failed or were slow; retry in %s", subject, retry)
	case rule.Algorithm == limits.Concurrency:
		r.RetryAfter = fullRetry
		r.Message = fmt.Sprintf("%s allows %d at once and has too few free; retry when a holder finishes, or wait for one", subject, s.verdict.Limit)
	default:
		r.Message = fmt.Sprintf("%s allows %s and is used up; retry in %s", subject, rule.Rate, retry)
	}
	return r
}

// NoQuota is the refusal for a quota that does not exist.
func NoQuota(name string) *refusal.Error {
	return refusal.New(refusal.NotFound, "there is no quota %q; create it with `sluice quota set NAME --rate 100/s`", name)
}

// Unkeyed is the refusal for a key of a quota that has none.
func Unkeyed(name string) *refusal.Error {
	return refusal.New(refusal.BadRequest, "quota %q has one counter for everyone; leave the key out, or set per to key", name)
}

// NoPlan is the refusal for a plan that no quota has.
func NoPlan(name string) *refusal.Error {
	return refusal.New(refusal.NotFound, "no quota has a plan %.255q; `sluice plan list` shows those there are, and a quota's plans setting defines them", name)
}

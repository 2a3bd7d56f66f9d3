package account

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// anyDelay leaves a leaky bucket's wait to its own max_wait.
const anyDelay = time.Duration(math.MaxInt64)

// Quotas is the rules in force and their counters.
type Quotas struct {
	host     Host
	meters   *Meters
	rules    map[string]*quota
	tallies  *store.Table[string, tally, *tally]
	counters *store.Table[CounterID, counter, *counter]
	// returned lists the counters that got room back during this entry.
	returned []CounterID
	claims   []Claim
}

func openQuotas(s *store.Store, host Host, meters *Meters) *Quotas {
	return &Quotas{
		host:    host,
		meters:  meters,
		tallies: store.Resident(s, store.Tallies, store.AppendString, func(t *tally) string { return t.quota }).Summed(),
		counters: store.Paged[CounterID, counter](s, store.Counters, appendCounterID).Summed().
			Metered(meters.usage.MetadataMeter(QuotaMetadata), weighCounter),
	}
}

// Retally starts, restamps or ends the tally of each quota that a new policy changes, and names those.
func (qs *Quotas) Retally(doc *policy.Document, differences []policy.Difference) (changed []string) {
	for _, d := range differences {
		if d.Section != policy.QuotasSection {
			continue
		}
		if len(changed) > 0 && changed[len(changed)-1] == d.Name {
			continue
		}
		changed = append(changed, d.Name)
		switch _, exists := doc.Quotas[d.Name]; {
		case !exists:
			qs.tallies.Delete(d.Name)
		case qs.tallies.Peek(d.Name) == nil:
			qs.tallies.Put(d.Name, &tally{quota: d.Name, since: qs.host.Now()})
		default:
			qs.tallies.Edit(d.Name).since = qs.host.Now()
		}
	}
	return changed
}

// rule returns the limit on a counter. Permits can outlast their quota, and come back to
// the stand-in that it returns with false.
func (qs *Quotas) rule(id CounterID) (limits.Rule, bool) {
	if q := qs.rules[id.Name]; q != nil {
		rule := q.ruleFor(id.Key)
		rule.Since = qs.tallies.Peek(id.Name).since
		return rule, true
	}
	if name, ok := strings.CutPrefix(id.Name, breakerPrefix); ok {
		if breaker := qs.host.PolicyOf(destination.Name(name)).Breaker; breaker != nil {
			return limits.Rule{Algorithm: limits.Breaker, Breaker: *breaker}, true
		}
	}
	return limits.Rule{Algorithm: limits.Concurrency, Limit: limits.MaxCount, Since: qs.host.Now()}, false
}

func (qs *Quotas) peekCounter(id CounterID) *limits.Counter {
	if n := qs.counters.Peek(id); n != nil {
		return &n.Counter
	}
	return new(limits.Counter)
}

func (qs *Quotas) shadowed(name string) bool {
	q := qs.rules[name]
	return q != nil && q.Shadowed()
}

func (qs *Quotas) fits(s *Shortage, now sat.Time) bool {
	rule, exists := qs.rule(s.CounterID)
	if !exists || qs.shadowed(s.Name) {
		return true
	}
	n := qs.peekCounter(s.CounterID)
	s.verdict = rule.Check(n, now, s.Amount.Int64(), anyDelay)
	s.Final, s.RetryAfter = s.verdict.Never, s.verdict.RetryAfter
	// A leaky bucket and a breaker have no stock for what is ahead to use up.
	hasStock := rule.Algorithm != limits.LeakyBucket && rule.Algorithm != limits.Breaker
	if s.verdict.OK && hasStock && s.ahead.Exceeds(s.verdict.Remaining) {
		s.RetryAfter = rule.Check(n, now, min(s.Amount.Plus(s.ahead).Int64(), s.verdict.Limit), anyDelay).RetryAfter
		s.verdict.OK, s.verdict.Remaining = false, 0
	}
	return s.verdict.OK
}

// mayCount reports whether a counter exists, or can be stored beside the new ones that are summed so far.
func (qs *Quotas) mayCount(id CounterID, newKeys *sat.Size) bool {
	if id.Key == "" {
		return true
	}
	weight := newKeys.Plus(id.weight())
	if qs.meters.HasRoom(QuotaMetadata, weight) {
		*newKeys = weight
		return true
	}
	return qs.counters.Peek(id) != nil
}

// charge takes room that was found to be there, or that a quota in shadow mode lets pass.
// It reports whether a permit is now out.
func (qs *Quotas) charge(id CounterID, amount int64, patience time.Duration) (_ limits.Verdict, holds bool) {
	rule, _ := qs.rule(id)
	if qs.shadowed(id.Name) && !qs.mayCount(id, new(sat.Size)) {
		qs.tallies.Edit(id.Name).admitted++
		return limits.Verdict{OK: true}, false
	}
	n := qs.counters.Edit(id)
	if n == nil {
		n = new(counter)
		qs.counters.Put(id, n)
	}
	verdict := rule.Check(&n.Counter, qs.host.Now(), amount, patience)
	if verdict.OK {
		rule.Take(&n.Counter, qs.host.Now(), amount)
	}
	qs.watch(id, n, rule)
	if q := qs.rules[id.Name]; q != nil {
		t := qs.tallies.Edit(id.Name)
		t.admitted++
		if !verdict.OK {
			t.wouldRefuse++
		}
		if q.Shadowed() {
			verdict.Delay = 0
		}
		if q.PerKey() || q.PerUser() {
			qs.host.Charged(id)
		}
	}
	return verdict, verdict.OK && rule.Holds()
}

// Return gives back permits, with how the work went.
func (qs *Quotas) Return(permits []queue.Permit, outcome limits.Outcome) {
	for _, p := range permits {
		id := CounterID{p.Quota, p.Key}
		if n := qs.counters.Edit(id); n != nil {
			rule, _ := qs.rule(id)
			rule.Return(&n.Counter, qs.host.Now(), p.N, outcome)
			qs.watch(id, n, rule)
		}
		if last := len(qs.returned) - 1; last < 0 || qs.returned[last] != id {
			qs.returned = append(qs.returned, id)
		}
	}
}

func (qs *Quotas) refusal(s Shortage) *refusal.Error {
	rule, _ := qs.rule(s.CounterID)
	subject := fmt.Sprintf("quota %q", s.Name)
	if s.Key != "" {
		subject += fmt.Sprintf(" for %q", s.Key)
	}
	r := &refusal.Error{Code: refusal.QuotaExceeded, Limit: s.Name, RetryAfter: max(s.RetryAfter, time.Millisecond)}
	retry := limits.FormatDuration((min(r.RetryAfter, math.MaxInt64-time.Millisecond) + time.Millisecond - 1).Truncate(time.Millisecond))
	switch {
	case s.Final:
		r.Code, r.RetryAfter = refusal.OverBurst, 0
		r.Message = fmt.Sprintf("%s can never grant %d at once, as its most is %d; ask for fewer or raise it with `sluice quota set`",
			subject, s.Amount.Int64(), s.verdict.Limit)
	case rule.Algorithm == limits.Breaker:
		r.Code = refusal.BreakerOpen
		r.Message = fmt.Sprintf("%s is a breaker that has opened, as too many calls failed or were slow; retry in %s", subject, retry)
	case rule.Algorithm == limits.Concurrency:
		r.RetryAfter = fullRetry
		r.Message = fmt.Sprintf("%s allows %d at once and has too few free; retry when a holder finishes, or wait for one", subject, rule.Limit)
	default:
		r.Message = fmt.Sprintf("%s allows %s and is used up; retry in %s", subject, rule.Rate, retry)
	}
	return r
}

package account

import (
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
	plans    *Plans
	zones    *store.Table[string, Zone, *Zone]
	// returned lists the counters that got room back during this entry.
	returned []CounterID
	claims   []Claim
}

func openQuotas(s *store.Store, host Host, meters *Meters) *Quotas {
	return &Quotas{
		host:    host,
		meters:  meters,
		zones:   openZones(s, meters),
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
		rule := q.ruleFor(qs.planIn(q, id.Key), id.Key)
		rule.Since = qs.tallies.Peek(id.Name).since
		if rule.Zone.Name != "" {
			rule.Zone = qs.zone(rule.Zone.Name)
		}
		return rule, true
	}
	if name, ok := strings.CutPrefix(id.Name, breakerPrefix); ok {
		if breaker := qs.host.PolicyOf(destination.Name(name)).Breaker; breaker != nil {
			return limits.Rule{Algorithm: limits.Breaker, Breaker: *breaker}, true
		}
	}
	return limits.Rule{Algorithm: limits.Concurrency, Limit: limits.MaxCount, Since: qs.host.Now()}, false
}

// planIn looks up a key's plan only for a quota that has plans.
func (qs *Quotas) planIn(q *quota, key string) string {
	if len(q.Plans) == 0 {
		return ""
	}
	return qs.plans.of(key)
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
	s.verdict = rule.Check(n, now, s.needs(), anyDelay)
	s.Final, s.RetryAfter = s.verdict.Never, s.verdict.RetryAfter
	if !s.ahead.Exceeds(0) || s.Final {
		// Below 0, more is on its way back than out, and only the log can tell.
		return s.verdict.OK || !s.Final && s.ahead.Int64() < 0
	}
	// A leaky bucket and a breaker have no stock for what is ahead to use up.
	wait := rule.WaitBehind(n, now, limits.Line{Units: s.ahead.Int64(), Largest: s.needs()}, s.needs())
	if wait > 0 || rule.Algorithm == limits.Concurrency && !rule.Unlimited() && s.ahead.Exceeds(s.verdict.Remaining) {
		s.RetryAfter, s.verdict.OK, s.verdict.Remaining = max(s.RetryAfter, wait), false, 0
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
	rule, _ := qs.rule(id)
	return !rule.Counts() || qs.counters.Peek(id) != nil
}

// charge takes room that was found to be there, or that a quota in shadow mode lets pass.
// It returns the counter that it took from, if any.
func (qs *Quotas) charge(id CounterID, amount int64, patience time.Duration) (_ limits.Verdict, taken *counter, holds bool) {
	rule, _ := qs.rule(id)
	if qs.shadowed(id.Name) && !qs.mayCount(id, new(sat.Size)) {
		qs.tallies.Edit(id.Name).admitted++
		return limits.Verdict{OK: true}, nil, false
	}
	verdict := limits.Verdict{OK: !rule.Closed()}
	if rule.Counts() {
		n := qs.needCounter(id)
		if verdict = rule.Check(&n.Counter, qs.host.Now(), amount, patience); verdict.OK {
			rule.Take(&n.Counter, qs.host.Now(), amount)
			taken = n
		}
		qs.watch(id, n, rule)
	}
	if q := qs.rules[id.Name]; q != nil {
		t := qs.tallies.Edit(id.Name)
		t.admitted++
		if !verdict.OK {
			t.wouldRefuse++
		}
		if q.Shadowed() {
			verdict.Delay = 0
		}
		if q.Keyed() {
			qs.host.Charged(id)
		}
	}
	return verdict, taken, verdict.OK && rule.Holds()
}

func (qs *Quotas) needCounter(id CounterID) *counter {
	n := qs.counters.Edit(id)
	if n == nil {
		n = new(counter)
		qs.counters.Put(id, n)
	}
	return n
}

// Reset makes a counter as good as new, but for the permits that are out.
func (qs *Quotas) Reset(name, key string) *refusal.Error {
	q := qs.rules[name]
	switch {
	case q == nil:
		return NoQuota(name)
	case key != "" && !q.Keyed():
		return Unkeyed(name)
	case q.common.Algorithm == limits.Concurrency && !q.common.Adaptive:
		return refusal.New(refusal.BadRequest, "quota %q counts only the permits that are out, so it has nothing to reset; "+
			"release them, or close their holder with `sluice connection close`", name)
	}
	id := CounterID{name, key}
	if qs.counters.Peek(id) != nil {
		n := qs.counters.Edit(id)
		n.Reset(qs.host.Now())
		n.watched = false
		rule, _ := qs.rule(id)
		qs.watch(id, n, rule)
	}
	return nil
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

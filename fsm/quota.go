package fsm

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// anyDelay leaves a leaky bucket's wait to its own max_wait.
const anyDelay = time.Duration(math.MaxInt64)

// breakerPrefix and a queue's name stand for its delivery breaker where a quota's name would.
const breakerPrefix = "@"

// CounterID names one counter of a quota. Key is empty unless it counts per key or per user.
type CounterID struct{ Name, Key string }

// Code lists the stored fields.
func (id *CounterID) Code(c *codec.Coder) {
	codec.String(c, &id.Name)
	codec.String(c, &id.Key)
}

// quota is one entry of the policy, ready for use.
type quota struct {
	name string
	policy.Quota
	// common is the rule for keys with no override.
	common limits.Rule
}

func (q *quota) ruleFor(key string) limits.Rule {
	if _, overridden := q.Overrides[key]; overridden {
		return q.Rule(key)
	}
	return q.common
}

func (q *quota) counterID(key, user string) CounterID {
	switch {
	case q.PerKey():
		return CounterID{q.name, key}
	case q.PerUser():
		return CounterID{q.name, user}
	}
	return CounterID{Name: q.name}
}

// cost is what a message of a stored size is charged, when published and when delivered alike.
func (q *quota) cost(size int64) int64 {
	if q.CountsBytes() {
		return max(size-StoredOverhead, 1)
	}
	return 1
}

// tally is a quota's own record.
type tally struct {
	quota string
	// since is when its settings last changed.
	since                 int64
	admitted, wouldRefuse int64
}

func (t *tally) Code(c *codec.Coder) {
	codec.String(c, &t.quota)
	codec.Int(c, &t.since)
	codec.Int(c, &t.admitted)
	codec.Int(c, &t.wouldRefuse)
}

// counter is stored only while it differs from one that was never used.
type counter struct {
	limits.Counter
	// watched says that a chore will come to see whether it can be forgotten.
	watched bool
}

func (n *counter) Code(c *codec.Coder) {
	codec.Binary(c, &n.Counter)
	codec.Bool(c, &n.watched)
}

// rule returns the limit on a counter. Permits can outlast their quota, and come back to
// the stand-in that it returns with false.
func (m *Machine) rule(id CounterID) (limits.Rule, bool) {
	if q := m.quotas[id.Name]; q != nil {
		rule := q.ruleFor(id.Key)
		rule.Since = m.tallies.Peek(id.Name).since
		return rule, true
	}
	if name, ok := strings.CutPrefix(id.Name, breakerPrefix); ok && m.PolicyOf(name).Breaker != nil {
		return limits.Rule{Algorithm: limits.Breaker, Breaker: *m.PolicyOf(name).Breaker}, true
	}
	return limits.Rule{Algorithm: limits.Concurrency, Limit: limits.MaxCount, Since: m.env.Now}, false
}

func (m *Machine) peekCounter(id CounterID) *limits.Counter {
	if n := m.counters.Peek(id); n != nil {
		return &n.Counter
	}
	return new(limits.Counter)
}

func (m *Machine) shadowed(name string) bool {
	q := m.quotas[name]
	return q != nil && q.Shadowed()
}

func (m *Machine) quotaFits(s *Shortage, now int64) bool {
	rule, exists := m.rule(s.CounterID)
	if !exists || m.shadowed(s.Name) {
		return true
	}
	n := m.peekCounter(s.CounterID)
	s.verdict = rule.Check(n, now, s.Amount, anyDelay)
	s.Final, s.RetryAfter = s.verdict.Never, s.verdict.RetryAfter
	// A leaky bucket and a breaker have no stock for what is ahead to use up.
	hasStock := rule.Algorithm != limits.LeakyBucket && rule.Algorithm != limits.Breaker
	if s.verdict.OK && hasStock && s.ahead > s.verdict.Remaining {
		s.RetryAfter = rule.Check(n, now, min(s.Amount+s.ahead, s.verdict.Limit), anyDelay).RetryAfter
		s.verdict.OK, s.verdict.Remaining = false, 0
	}
	return s.verdict.OK
}

// charge takes room that was found to be there, or that a quota in shadow mode lets pass.
// It reports whether a permit is now out.
func (m *Machine) charge(id CounterID, amount int64, patience time.Duration) (_ limits.Verdict, holds bool) {
	rule, _ := m.rule(id)
	n := m.counters.Edit(id)
	if n == nil {
		n = new(counter)
		m.counters.Put(id, n)
	}
	verdict := rule.Check(&n.Counter, m.env.Now, amount, patience)
	if verdict.OK {
		rule.Take(&n.Counter, m.env.Now, amount)
	}
	m.watchCounter(id, n, rule)
	if q := m.quotas[id.Name]; q != nil {
		t := m.tallies.Edit(id.Name)
		t.admitted++
		if !verdict.OK {
			t.wouldRefuse++
		}
		if q.Shadowed() {
			verdict.Delay = 0
		}
		if q.PerKey() || q.PerUser() {
			m.effects.Charges = append(m.effects.Charges, Claim{MeterID{QuotaMeter, id}, amount})
		}
	}
	return verdict, verdict.OK && rule.Holds()
}

func (m *Machine) giveBack(permits []queue.Permit, outcome limits.Outcome) {
	for _, p := range permits {
		id := CounterID{p.Quota, p.Key}
		if n := m.counters.Edit(id); n != nil {
			rule, _ := m.rule(id)
			rule.Return(&n.Counter, m.env.Now, p.N, outcome)
			m.watchCounter(id, n, rule)
		}
		if last := len(m.returned) - 1; last < 0 || m.returned[last] != id {
			m.returned = append(m.returned, id)
		}
	}
}

func (m *Machine) watchCounter(id CounterID, n *counter, rule limits.Rule) {
	if n.watched {
		return
	}
	if idleAt := rule.IdleAt(&n.Counter); idleAt != math.MaxInt64 {
		n.watched = true
		m.schedule(max(idleAt, m.env.Now), chore{kind: expireCounter, id: id})
	}
}

func (m *Machine) expireCounter(id CounterID) {
	n := m.counters.Edit(id)
	n.watched = false
	if rule, _ := m.rule(id); rule.IdleAt(&n.Counter) > m.env.Now {
		m.watchCounter(id, n, rule)
		return
	}
	m.counters.Delete(id)
}

func (m *Machine) explainQuota(s Shortage) *refusal.Error {
	rule, _ := m.rule(s.CounterID)
	subject := fmt.Sprintf("quota %q", s.Name)
	if s.Key != "" {
		subject += fmt.Sprintf(" for %q", s.Key)
	}
	r := &refusal.Error{Code: refusal.QuotaExceeded, Limit: s.Name, RetryAfter: max(s.RetryAfter, time.Millisecond)}
	retry := limits.FormatDuration((r.RetryAfter + time.Millisecond - 1).Truncate(time.Millisecond))
	switch {
	case s.Final:
		r.Code, r.RetryAfter = refusal.OverBurst, 0
		r.Message = fmt.Sprintf("%s can never grant %d at once, as its most is %d; ask for fewer or raise it with `sluice quota set`",
			subject, s.Amount, s.verdict.Limit)
	case rule.Algorithm == limits.Breaker:
		r.Code = refusal.BreakerOpen
		r.Message = fmt.Sprintf("%s is a breaker that has opened, as too many calls failed or were slow; retry in %s", subject, retry)
	case rule.Algorithm == limits.Concurrency:
		r.RetryAfter = fullRetry
		r.Message = fmt.Sprintf("%s allows %d at once and has too few free; retry when a holder finishes, or wait in line", subject, rule.Limit)
	default:
		r.Message = fmt.Sprintf("%s allows %s and is used up; retry in %s", subject, rule.Rate, retry)
	}
	return r
}

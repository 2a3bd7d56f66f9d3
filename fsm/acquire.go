package fsm

import (
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// Acquire asks for room in several quotas, all charged or none.
type Acquire struct {
	Quotas    []string
	Key, User string
	N         int64
	// Patience is how long the caller will wait, in line or for a leaky bucket's slot. Its
	// node withdraws it from the line when that is over.
	Patience time.Duration
	// Detached makes a permit last for its quota's permit_ttl instead of its node's life.
	Detached bool
}

// Grant is what an Acquire obtained, and the state of the quota that has least left.
type Grant struct {
	// Permit is what to release afterwards; 0 if there is nothing to give back.
	Permit uint64
	// Delay is how long until a leaky bucket's slot starts.
	Delay time.Duration

	// Limit is 0 if none of the quotas has a count to report.
	Quota            string
	Limit, Remaining int64
	Reset            time.Duration
}

func (*Acquire) kind() kind { return kindAcquire }

// Code lists the logged fields.
func (a *Acquire) Code(c *codec.Coder) {
	codec.Slice(c, &a.Quotas, codec.String)
	codec.String(c, &a.Key)
	codec.String(c, &a.User)
	codec.Int(c, &a.N)
	codec.Int(c, &a.Patience)
	codec.Bool(c, &a.Detached)
}

func (a *Acquire) apply(m *Machine, from Address) {
	w := waiter{from: from, until: m.env.Now + int64(a.Patience), Acquire: *a}
	if blocked, ok := m.attempt(&w, CounterID{}); !ok {
		m.queueUp(w, blocked)
	}
}

// AcquireDemand appends an Acquire's claims. It fails if a quota does not exist.
func (m *Machine) AcquireDemand(a *Acquire, claims []Claim) ([]Claim, *refusal.Error) {
	for _, name := range a.Quotas {
		q := m.quotas[name]
		if q == nil {
			return claims, NoQuota(name)
		}
		claims = append(claims, Claim{MeterID{QuotaMeter, q.counterID(a.Key, a.User)}, a.N})
	}
	return claims, nil
}

// NoQuota is the refusal for a quota that does not exist.
func NoQuota(name string) *refusal.Error {
	return refusal.New(refusal.NotFound, "there is no quota %q; create it with `sluice quota set NAME --rate 100/s`", name)
}

// AcquireShortage is Shortage for a caller who may not pass those already in line, and who
// can wait for a slot no longer than patience.
func (m *Machine) AcquireShortage(claims []Claim, ahead map[MeterID]int64, now int64, patience time.Duration) (Shortage, bool) {
	return m.acquireShortage(claims, ahead, now, patience, CounterID{})
}

func (m *Machine) acquireShortage(claims []Claim, ahead map[MeterID]int64, now int64, patience time.Duration, heading CounterID) (Shortage, bool) {
	if s, short := m.Shortage(claims, ahead, now, 0); short {
		return s, true
	}
	for _, claim := range claims {
		if q := m.quotas[claim.Name]; q.common.Algorithm == limits.LeakyBucket && !q.Shadowed() {
			rule, _ := m.rule(claim.CounterID)
			if v := rule.Check(m.peekCounter(claim.CounterID), now, claim.Amount, patience); !v.OK {
				return Shortage{Claim: claim, RetryAfter: v.RetryAfter, verdict: v}, true
			}
		}
		// The head of one line passes the others, or two heads could wait for each other.
		if l := m.lines.Peek(claim.CounterID); l != nil && heading.Name == "" {
			rule, _ := m.rule(claim.CounterID)
			v := rule.Check(m.peekCounter(claim.CounterID), now, claim.Amount, patience)
			v.Remaining = 0
			return Shortage{Claim: claim, RetryAfter: time.Duration(max(l.due-now, 0)), verdict: v}, true
		}
	}
	return Shortage{}, false
}

// MayWait reports whether a caller with patience could join a line instead of being refused.
// A breaker and a leaky bucket have none: failing fast, or a bounded wait, is their point.
func (m *Machine) MayWait(s Shortage) bool {
	rule, _ := m.rule(s.CounterID)
	if s.Final || rule.Algorithm == limits.Breaker || rule.Algorithm == limits.LeakyBucket {
		return false
	}
	waiting := 0
	if l := m.lines.Peek(s.CounterID); l != nil {
		waiting = len(l.waiters)
	}
	return waiting < m.quotas[s.Name].WaitingLine()
}

// counts reports whether a quota has a number that its callers should pace themselves by.
// A breaker's probes and a limit in shadow mode are not that.
func (m *Machine) counts(name string) bool {
	q := m.quotas[name]
	return q != nil && !q.Shadowed() && q.common.Algorithm != limits.Breaker
}

// Describe gives the state of the quota that fell short, for the refusal's rate limit headers.
func (m *Machine) Describe(s Shortage) *Grant {
	if !m.counts(s.Name) {
		return &Grant{Quota: s.Name}
	}
	return &Grant{Quota: s.Name, Limit: s.verdict.Limit, Remaining: s.verdict.Remaining, Reset: s.verdict.Reset}
}

// attempt answers w, unless there is a shortage. It heads the given line, if any.
func (m *Machine) attempt(w *waiter, heading CounterID) (_ Shortage, answered bool) {
	var refused *refusal.Error
	if m.claims, refused = m.AcquireDemand(&w.Acquire, m.claims[:0]); refused != nil {
		m.reply(w.from, refused)
		return Shortage{}, true
	}
	patience := time.Duration(max(w.until-m.env.Now, 0))
	if s, short := m.acquireShortage(m.claims, nil, m.env.Now, patience, heading); short {
		return s, false
	}
	grant := &Grant{Quota: w.Quotas[0]}
	var held []queue.Permit
	for _, claim := range m.claims {
		v, holds := m.charge(claim.CounterID, claim.Amount, patience)
		if holds {
			held = append(held, queue.Permit{Quota: claim.Name, Key: claim.Key, N: claim.Amount})
		}
		grant.Delay = max(grant.Delay, v.Delay)
		if m.counts(claim.Name) && (grant.Limit == 0 || v.Remaining < grant.Remaining) {
			grant.Quota, grant.Limit, grant.Remaining, grant.Reset = claim.Name, v.Limit, v.Remaining, v.Reset
		}
	}
	if len(held) > 0 {
		grant.Permit = m.issue(w, held, grant.Delay)
	}
	m.answer(Answer{To: w.from, Grant: grant})
	return Shortage{}, true
}

func (m *Machine) refuseAcquire(to Address, s Shortage) {
	m.answer(Answer{To: to, Outcome: Outcome{Refusal: m.RefusalFor(s)}, Grant: m.Describe(s)})
}

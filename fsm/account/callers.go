package account

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/sluicemq/sluice/fsm/internal/agenda"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// Callers serves those who ask quotas for room themselves, and keeps their waitlists and permits.
type Callers struct {
	host      Host
	quotas    *Quotas
	meters    *Meters
	waitlists *store.Table[CounterID, waitlist, *waitlist]
	permits   *store.Table[uint64, permit, *permit]

	// The rest is derived.
	due     agenda.Agenda[CounterID]
	waiters map[Caller]CounterID
	// waiting counts the waiters by quota.
	waiting map[string]int
	// ending holds the incarnations whose waiters and permits are on their way out.
	ending map[uint64]bool
	claims []Claim
}

func openCallers(s *store.Store, host Host, meters *Meters) *Callers {
	meter := meters.usage.MetadataMeter(QuotaMetadata)
	cs := &Callers{
		host: host, quotas: meters.quotas, meters: meters,
		waitlists: store.Resident(s, store.Waitlists, appendCounterID, func(l *waitlist) CounterID { return l.id }).
			Ordered(CounterID.Compare).Metered(meter, weighWaitlist),
		permits: store.Resident(s, store.Permits, binary.BigEndian.AppendUint64, func(p *permit) uint64 { return p.id }).
			Ordered(cmp.Compare[uint64]).Summed().Metered(meter, weighPermit),
		due:     agenda.New(CounterID.Compare),
		waiters: map[Caller]CounterID{},
		waiting: map[string]int{},
		ending:  map[uint64]bool{},
	}
	for l := range cs.waitlists.All() {
		cs.due.Set(l.id, l.due)
		for _, w := range l.waiters {
			cs.noteWaiter(w.from, l.id)
		}
	}
	return cs
}

// Acquire answers a request, at once or after a wait. It keeps nothing of r.
func (cs *Callers) Acquire(from Caller, r *Request) {
	w := waiter{from: from, until: cs.host.Now().Add(r.Patience), Request: *r}
	if shortage, answered := cs.attempt(&w, CounterID{}); !answered {
		cs.enlist(w, shortage)
	}
}

// demand appends a request's claims. It fails if a quota does not exist.
func (cs *Callers) demand(r *Request, claims []Claim) ([]Claim, *refusal.Error) {
	if len(r.Quotas) == 0 {
		return claims, NoQuota("")
	}
	for _, name := range r.Quotas {
		q := cs.quotas.rules[name]
		if q == nil {
			return claims, NoQuota(name)
		}
		claims = append(claims, quotaClaim(q.counterID(r.Key, r.User), r.N))
	}
	return claims, nil
}

// shortage is Meters.Shortage for a caller who may not pass those who wait, other than on the
// waitlist that it heads, and who can wait for a slot no longer than patience.
func (cs *Callers) shortage(claims []Claim, ahead map[MeterID]int64, now sat.Time, patience time.Duration, heading CounterID) (Shortage, bool) {
	if s, short := cs.meters.Shortage(claims, ahead, now, 0); short {
		return s, true
	}
	for _, claim := range claims {
		if q := cs.quotas.rules[claim.Name]; q.common.Algorithm == limits.LeakyBucket && !q.Shadowed() {
			rule, _ := cs.quotas.rule(claim.CounterID)
			if v := rule.Check(cs.quotas.peekCounter(claim.CounterID), now, claim.Amount.Int64(), patience); !v.OK {
				return Shortage{Claim: claim, RetryAfter: v.RetryAfter, verdict: v}, true
			}
		}
		// The head of one waitlist passes the others, or two heads could wait for each other.
		if l := cs.waitlists.Peek(claim.CounterID); l != nil && heading.Name == "" {
			rule, _ := cs.quotas.rule(claim.CounterID)
			v := rule.Check(cs.quotas.peekCounter(claim.CounterID), now, claim.Amount.Int64(), patience)
			v.Remaining = 0
			return Shortage{Claim: claim, RetryAfter: l.due.Sub(now), verdict: v}, true
		}
	}
	return Shortage{}, false
}

// mayWait reports whether a caller with patience could join a waitlist instead of being refused.
// A breaker and a leaky bucket have none: failing fast, or a bounded wait, is their point.
func (cs *Callers) mayWait(s Shortage) bool {
	rule, _ := cs.quotas.rule(s.CounterID)
	if s.Final || rule.Algorithm == limits.Breaker || rule.Algorithm == limits.LeakyBucket {
		return false
	}
	waiting := 0
	if l := cs.waitlists.Peek(s.CounterID); l != nil {
		waiting = len(l.waiters)
	}
	return waiting < cs.quotas.rules[s.Name].WaitingLine()
}

// counts reports whether a quota has a number that its callers should pace themselves by.
// A breaker's probes and a limit in shadow mode are not that.
func (cs *Callers) counts(name string) bool {
	q := cs.quotas.rules[name]
	return q != nil && !q.Shadowed() && q.common.Algorithm != limits.Breaker
}

// describe gives the state of the quota that fell short, for the refusal's rate limit headers.
func (cs *Callers) describe(s Shortage) *Grant {
	if s.newKey || !cs.counts(s.Name) {
		return &Grant{Quota: s.Name}
	}
	return &Grant{Quota: s.Name, Limit: s.verdict.Limit, Remaining: s.verdict.Remaining, Reset: s.verdict.Reset}
}

// attempt answers w, unless there is a shortage. It heads the given waitlist, if any.
func (cs *Callers) attempt(w *waiter, heading CounterID) (_ Shortage, answered bool) {
	var refused *refusal.Error
	if cs.claims, refused = cs.demand(&w.Request, cs.claims[:0]); refused == nil {
		refused = cs.checkPermits(&w.Request)
	}
	if refused != nil {
		cs.host.Answer(w.from, nil, refused)
		return Shortage{}, true
	}
	patience := w.until.Sub(cs.host.Now())
	if s, short := cs.shortage(cs.claims, nil, cs.host.Now(), patience, heading); short {
		return s, false
	}
	grant := &Grant{Quota: w.Quotas[0]}
	var held []queue.Permit
	for _, claim := range cs.claims {
		v, holds := cs.quotas.charge(claim.CounterID, claim.Amount.Int64(), patience)
		if holds {
			held = append(held, queue.Permit{Quota: claim.Name, Key: claim.Key, N: claim.Amount.Int64()})
		}
		grant.Delay = max(grant.Delay, v.Delay)
		if cs.counts(claim.Name) && (grant.Limit == 0 || v.Remaining < grant.Remaining) {
			grant.Quota, grant.Limit, grant.Remaining, grant.Reset = claim.Name, v.Limit, v.Remaining, v.Reset
		}
	}
	if len(held) > 0 {
		grant.Permit = cs.issue(w, held, grant.Delay)
	}
	cs.host.Answer(w.from, grant, nil)
	return Shortage{}, true
}

func (cs *Callers) refuse(to Caller, s Shortage) {
	cs.host.Answer(to, cs.describe(s), cs.meters.Refusal(s))
}

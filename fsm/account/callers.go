package account

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm/internal/agenda"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// claimsPerStep makes a request or a permit of many quotas cost more of an entry's work.
const claimsPerStep = 2

// Callers serves those who ask quotas for room themselves, and keeps their waitlists and permits.
type Callers struct {
	host      Host
	quotas    *Quotas
	meters    *Meters
	waitlists *store.Table[CounterID, waitlist, *waitlist]
	permits   *store.Table[uint64, permit, *permit]
	receipts  receipts

	// The rest is derived.
	due agenda.Agenda[CounterID]
	// places has the waitlists that each waiter is on.
	places map[Caller][]CounterID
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
		receipts: openReceipts(s, host, meters),
		due:      agenda.New(CounterID.Compare),
		places:   map[Caller][]CounterID{},
		waiting:  map[string]int{},
		ending:   map[uint64]bool{},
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
	w := waiter{from: from, until: cs.host.Now().Add(r.Patience), order: arriving, Request: *r}
	cs.quotas.plans.heed(r)
	if w.Hint = (PlanHint{}); !r.Reserve && cs.receipts.redeem(r.Call) {
		if w.Request = cs.unpaid(w.Request); len(w.Quotas) == 0 && len(r.Quotas) > 0 {
			cs.host.Answer(from, &Grant{Quota: r.Quotas[0]}, nil) // a receipt does not say what the grant left
			return
		}
	}
	if shortage, answered := cs.attempt(&w); !answered {
		cs.arrive(w, shortage)
	}
}

// demand appends a request's claims, one to a counter. It fails if a quota does not exist.
func (cs *Callers) demand(r *Request, claims []Claim) ([]Claim, *refusal.Error) {
	if len(r.Quotas) == 0 {
		return claims, NoQuota("")
	}
	for i, name := range r.Quotas {
		q := cs.quotas.rules[name]
		if q == nil {
			return claims, NoQuota(name)
		}
		part := r.Part(i)
		claim := quotaClaim(q.counterID(part.Key, r.User), part.N)
		if same := slices.IndexFunc(claims, func(c Claim) bool { return c.MeterID == claim.MeterID }); same >= 0 && len(r.Parts) > 0 {
			claims[same].Amount.Add(claim.Amount)
		} else {
			claims = append(claims, claim)
		}
	}
	return claims, nil
}

// shortage is Meters.Shortage for a caller who may not pass those who came before its order, and who can
// wait for a slot no longer than patience.
func (cs *Callers) shortage(claims []Claim, ahead map[MeterID]int64, now sat.Time, patience time.Duration, order uint64) (Shortage, bool) {
	if s, short := cs.meters.Shortage(claims, ahead, now, 0); short {
		return s, true
	}
	for _, claim := range claims {
		if q := cs.quotas.rules[claim.Name]; q.common.Algorithm == limits.LeakyBucket && !q.Shadowed() {
			if v := cs.check(claim, now, patience); !v.OK {
				return Shortage{Claim: claim, RetryAfter: v.RetryAfter, verdict: v}, true
			}
		}
		if l := cs.waitlists.Peek(claim.CounterID); l != nil && l.precedes(order) {
			v := cs.check(claim, now, patience)
			v.Remaining = 0
			return Shortage{Claim: claim, RetryAfter: l.due.Sub(now), verdict: v}, true
		}
	}
	return Shortage{}, false
}

func (cs *Callers) check(claim Claim, now sat.Time, patience time.Duration) limits.Verdict {
	rule, _ := cs.quotas.rule(claim.CounterID)
	return rule.Check(cs.quotas.peekCounter(claim.CounterID), now, claim.needs(), patience)
}

// longest turns the shortage that ends a request into the one that a retry must wait out: that of the
// counter which takes longest to serve its waitlist, and then the request.
func (cs *Callers) longest(s Shortage, claims []Claim, now sat.Time, patience time.Duration) Shortage {
	for _, claim := range claims {
		if s.Final || cs.quotas.shadowed(claim.Name) {
			continue
		}
		v := cs.check(claim, now, patience)
		if l := cs.waitlists.Peek(claim.CounterID); l != nil && len(l.waiters) > 0 {
			rule, _ := cs.quotas.rule(claim.CounterID)
			wait := rule.WaitBehind(cs.quotas.peekCounter(claim.CounterID), now, l.line(), claim.needs())
			if v.RetryAfter, v.Remaining = allowForLateness(wait), 0; wait == 0 {
				v.RetryAfter = fullRetry // they wait for something else
			}
		}
		if v.RetryAfter > s.RetryAfter {
			s = Shortage{Claim: claim, RetryAfter: v.RetryAfter, verdict: v}
		}
	}
	return s
}

// allowForLateness adds a tenth to the time that a line takes. Each in it is served by an entry of its own, a
// moment late, and a full bucket gains nothing meanwhile.
func allowForLateness(wait time.Duration) time.Duration {
	return wait + min(wait/10, math.MaxInt64-wait)
}

// counts reports whether a quota has a number that its callers should pace themselves by.
// A breaker's probes and a limit in shadow mode are not that.
func (cs *Callers) counts(name string) bool {
	q := cs.quotas.rules[name]
	return q != nil && !q.Shadowed() && q.common.Algorithm != limits.Breaker
}

// describe gives the state of the quota that fell short, for the refusal's rate limit headers.
func (cs *Callers) describe(s Shortage) *Grant {
	grant := &Grant{Quota: s.Name, Key: s.Key}
	if !s.newKey && cs.counts(s.Name) {
		cs.report(grant, s.CounterID, s.verdict)
	}
	return grant
}

func (cs *Callers) report(grant *Grant, id CounterID, v limits.Verdict) {
	rule, _ := cs.quotas.rule(id)
	grant.Quota, grant.Key, grant.Rate = id.Name, id.Key, rule.Rate
	grant.Limit, grant.Remaining, grant.Reset = v.Limit, v.Remaining, v.Reset
}

// attempt answers w, unless there is a shortage.
func (cs *Callers) attempt(w *waiter) (_ Shortage, answered bool) {
	var refused *refusal.Error
	if cs.claims, refused = cs.demand(&w.Request, cs.claims[:0]); refused == nil {
		refused = cs.checkPermits(&w.Request)
	}
	if refused != nil {
		cs.host.Answer(w.from, nil, refused)
		return Shortage{}, true
	}
	cs.host.Spend(len(cs.claims) / claimsPerStep)
	patience := w.until.Sub(cs.host.Now())
	if s, short := cs.shortage(cs.claims, nil, cs.host.Now(), patience, w.order); short {
		return s, false
	}
	grant := &Grant{Quota: w.Quotas[0]}
	var held []queue.Permit
	var reserved []reservation
	for _, claim := range cs.claims {
		v, taken, holds := cs.quotas.charge(claim.CounterID, claim.Amount.Int64(), patience)
		if holds {
			held = append(held, queue.Permit{Quota: claim.Name, Key: claim.Key, N: claim.Amount.Int64()})
		}
		if w.Reserve && cs.quotas.rules[claim.Name].common.Settles() {
			reserved = append(reserved, reserve(claim, taken, v.Surcharge))
		}
		grant.Delay = max(grant.Delay, v.Delay)
		if v.Limit > 0 && cs.counts(claim.Name) && (grant.Limit == 0 || v.Remaining < grant.Remaining) {
			cs.report(grant, claim.CounterID, v)
		}
	}
	if !w.Reserve {
		cs.receipts.issue(w.Call)
	}
	if len(held)+len(reserved) > 0 {
		cs.issue(w, &permit{held: held, reserved: reserved}, grant)
	}
	cs.host.Answer(w.from, grant, nil)
	return Shortage{}, true
}

// refuse ends a request that is on no waitlist. Below the level Stepwise it keeps to the shortage given, as
// replicas compare the codes of refusals.
func (cs *Callers) refuse(w *waiter, s Shortage) {
	if claims, unknown := cs.demand(&w.Request, cs.claims[:0]); unknown == nil && cs.host.Stepwise() {
		s, cs.claims = cs.longest(s, claims, cs.host.Now(), w.Patience), claims
	}
	cs.host.Answer(w.from, cs.describe(s), cs.meters.Refusal(s))
}

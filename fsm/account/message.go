package account

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// PermitPoll is how often a delivery that waits for a permit looks again. The return of
// one usually wakes it sooner.
const PermitPoll = time.Second

// newKeyPoll is how often a delivery looks again whose counter the metadata has no room for.
const newKeyPoll = 10 * time.Second

// closedPoll is how often a delivery looks again whose key is allowed nothing. A change wakes it sooner.
const closedPoll = time.Hour

// Claim is what a message of a stored size needs of a quota, which must exist.
func (qs *Quotas) Claim(name, key, user string, size sat.Size) Claim {
	q := qs.rules[name]
	return quotaClaim(q.counterID(key, user), q.cost(size))
}

// ChargePublish charges a publish's claims on quotas, which were found to fit. A leaky bucket paces
// a queue by delaying each message until its slot, so it returns the longest such delay.
func (qs *Quotas) ChargePublish(claims []Claim) (delay time.Duration) {
	for _, claim := range claims {
		if claim.Kind == QuotaMeter {
			verdict, _, _ := qs.charge(claim.CounterID, claim.Amount.Int64(), anyDelay)
			delay = max(delay, verdict.Delay)
		}
	}
	return delay
}

// ChargeDelivery charges a delivery to the quotas and the breaker of its queue, and to those of the queue that it
// is a retry of, or says what it must wait for.
func (qs *Quotas) ChargeDelivery(from, origin queue.Terms, key string, size sat.Size) ([]queue.Permit, *queue.Wait) {
	qs.claims = qs.deliveryClaims(qs.claims[:0], from, key, size)
	own := len(qs.claims)
	if origin.Queue != from.Queue {
		qs.claims = qs.deliveryClaims(qs.claims, origin, key, size)
	}
	var longest *queue.Wait
	for i := range qs.claims {
		terms := from
		if i >= own {
			terms = origin
		}
		// A key's own wait goes before a shared one, which would hold up the other keys too.
		if wait := qs.deliveryWait(terms.Policy, &qs.claims[i]); wait != nil && (longest == nil || wait.PerKey && !longest.PerKey) {
			if longest = wait; i >= own {
				wait.Origin = origin.Queue
			}
		}
	}
	if longest != nil {
		return nil, longest
	}
	var permits []queue.Permit
	for _, claim := range qs.claims {
		if _, _, holds := qs.charge(claim.CounterID, claim.Amount.Int64(), 0); holds {
			permits = append(permits, queue.Permit{Quota: claim.Name, Key: claim.Key, N: claim.Amount.Int64()})
		}
	}
	return permits, nil
}

// deliveryClaims appends a queue's, but none for a quota that is among the claims already.
func (qs *Quotas) deliveryClaims(claims []Claim, of queue.Terms, key string, size sat.Size) []Claim {
	earlier := claims
	if of.Policy.Breaker != nil {
		id := BreakerID(of.Queue, "")
		if of.Policy.BreakerPerKey {
			id.Key = key
		}
		claims = append(claims, quotaClaim(id, 1))
	}
	for _, name := range of.Policy.DeliveryQuotas {
		if !slices.ContainsFunc(earlier, func(c Claim) bool { return c.Name == name }) {
			claims = append(claims, qs.Claim(name, key, "", size))
		}
	}
	return claims
}

// deliveryWait returns nil if the claim fits. One that never could is cut to all that the
// quota can give, because a message that is stored must be delivered some time.
func (qs *Quotas) deliveryWait(policy *queue.Policy, claim *Claim) *queue.Wait {
	if qs.shadowed(claim.Name) {
		return nil
	}
	rule, _ := qs.rule(claim.CounterID)
	n, now := qs.peekCounter(claim.CounterID), qs.host.Now()
	v := rule.Check(n, now, claim.Amount.Int64(), 0)
	if v.Never && !rule.Closed() {
		claim.Amount = sat.SizeOf(v.Limit)
		v = rule.Check(n, now, claim.Amount.Int64(), 0)
	}
	// The counter of a fixed concurrency limit lasts no longer than the lease, which needs no room.
	if v.OK && (rule.Algorithm == limits.Concurrency && !rule.Adaptive || qs.mayCount(claim.CounterID, new(sat.Size))) {
		return nil
	}
	switch {
	case v.OK:
		v.RetryAfter = newKeyPoll
	case rule.Closed():
		v.RetryAfter = closedPoll
	case v.RetryAfter <= 0:
		v.RetryAfter = PermitPoll
	case rule.Algorithm == limits.Breaker && policy.RetryQueue != "" && qs.host.Stepwise() && rule.State(n, now) == "half-open":
		v.RetryAfter = min(v.RetryAfter, PermitPoll) // the probe may be the other queue's, and its end wakes only that
	}
	wait := &queue.Wait{PerKey: policy.BreakerPerKey, Until: now.Add(v.RetryAfter)}
	if quota := qs.rules[claim.Name]; quota != nil {
		wait.Quota, wait.PerKey = claim.Name, quota.PerKey()
	}
	return wait
}

package account

import (
	"time"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// PermitPoll is how often a delivery that waits for a permit looks again. The return of
// one usually wakes it sooner.
const PermitPoll = time.Second

// newKeyPoll is how often a delivery looks again whose counter the metadata has no room for.
const newKeyPoll = 10 * time.Second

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
			verdict, _ := qs.charge(claim.CounterID, claim.Amount.Int64(), anyDelay)
			delay = max(delay, verdict.Delay)
		}
	}
	return delay
}

// ChargeDelivery charges a delivery to its queue's quotas and breaker, or says what it must wait for.
func (qs *Quotas) ChargeDelivery(from destination.Name, policy *queue.Policy, key string, size sat.Size) ([]queue.Permit, *queue.Wait) {
	claims := qs.deliveryClaims(from, policy, key, size)
	var longest *queue.Wait
	for i := range claims {
		// A key's own wait goes before a shared one, which would hold up the other keys too.
		if wait := qs.deliveryWait(policy, &claims[i]); wait != nil && (longest == nil || wait.PerKey && !longest.PerKey) {
			longest = wait
		}
	}
	if longest != nil {
		return nil, longest
	}
	var permits []queue.Permit
	for _, claim := range claims {
		if _, holds := qs.charge(claim.CounterID, claim.Amount.Int64(), 0); holds {
			permits = append(permits, queue.Permit{Quota: claim.Name, Key: claim.Key, N: claim.Amount.Int64()})
		}
	}
	return permits, nil
}

func (qs *Quotas) deliveryClaims(from destination.Name, policy *queue.Policy, key string, size sat.Size) []Claim {
	qs.claims = qs.claims[:0]
	if policy.Breaker != nil {
		id := BreakerID(from, "")
		if policy.BreakerPerKey {
			id.Key = key
		}
		qs.claims = append(qs.claims, quotaClaim(id, 1))
	}
	for _, name := range policy.DeliveryQuotas {
		qs.claims = append(qs.claims, qs.Claim(name, key, "", size))
	}
	return qs.claims
}

// deliveryWait returns nil if the claim fits. One that never could is cut to all that the
// quota can give, because a message that is stored must be delivered some time.
func (qs *Quotas) deliveryWait(policy *queue.Policy, claim *Claim) *queue.Wait {
	if qs.shadowed(claim.Name) {
		return nil
	}
	rule, _ := qs.rule(claim.CounterID)
	n := qs.peekCounter(claim.CounterID)
	v := rule.Check(n, qs.host.Now(), claim.Amount.Int64(), 0)
	if v.Never {
		claim.Amount = sat.SizeOf(v.Limit)
		v = rule.Check(n, qs.host.Now(), claim.Amount.Int64(), 0)
	}
	// The counter of a concurrency limit lasts no longer than the lease, which needs no room.
	if v.OK && (rule.Algorithm == limits.Concurrency || qs.mayCount(claim.CounterID, new(sat.Size))) {
		return nil
	}
	switch {
	case v.OK:
		v.RetryAfter = newKeyPoll
	case v.RetryAfter <= 0:
		v.RetryAfter = PermitPoll
	}
	wait := &queue.Wait{PerKey: policy.BreakerPerKey, Until: qs.host.Now().Add(v.RetryAfter)}
	if quota := qs.rules[claim.Name]; quota != nil {
		wait.Quota, wait.PerKey = claim.Name, quota.PerKey()
	}
	return wait
}

package account

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// reservation is an estimate that a counter was asked for.
type reservation struct {
	CounterID
	estimate int64
	// charged is false if the counter did not take it, as for a key with no limit.
	charged   bool
	surcharge limits.Ratio
}

// reserve follows a charge, which was taken from a counter or from nil.
func reserve(claim Claim, taken *counter, surcharge limits.Ratio) reservation {
	if taken != nil {
		taken.Reserve()
	}
	return reservation{claim.CounterID, claim.Amount.Int64(), taken != nil, surcharge}
}

func (r *reservation) Code(c *codec.Coder) {
	r.CounterID.Code(c)
	codec.Int(c, &r.estimate)
	codec.Bool(c, &r.charged)
	codec.Int(c, &r.surcharge)
}

// Cost is what a reservation really used of a quota. With no Quota it is for those that have no Cost of their own.
type Cost struct {
	Quota string
	N     int64
}

// Code lists the logged fields.
func (u *Cost) Code(c *codec.Coder) {
	codec.String(c, &u.Quota)
	codec.Int(c, &u.N)
}

func costNamed(costs []Cost, quota string) (n int64, given bool) {
	if i := slices.IndexFunc(costs, func(c Cost) bool { return c.Quota == quota }); i >= 0 {
		return costs[i].N, true
	}
	return 0, false
}

// unnamed lists the reservations that a Cost with no Quota is for. Beside a real estimate, one of 1 is the
// request itself, as for a limit on requests that is asked together with one on tokens.
func (p *permit) unnamed(costs []Cost) []reservation {
	estimated := slices.ContainsFunc(p.reserved, func(r reservation) bool { return r.estimate != 1 })
	return slices.DeleteFunc(slices.Clone(p.reserved), func(r reservation) bool {
		_, named := costNamed(costs, r.Name)
		return named || estimated && r.estimate == 1
	})
}

func (p *permit) costOf(r reservation, costs []Cost) (n int64, given bool) {
	if n, given = costNamed(costs, r.Name); given || !slices.Contains(p.unnamed(costs), r) {
		return n, given
	}
	return costNamed(costs, "")
}

// checkCosts refuses one that would settle nothing, or could be meant for either of two estimates.
func (p *permit) checkCosts(costs []Cost) *refusal.Error {
	for _, cost := range costs {
		switch {
		case len(p.reserved) == 0:
			return refusal.New(refusal.BadRequest, "permit %d is no reservation, and is still held; release it without a cost, and acquire with reserve next time", p.id)
		case cost.Quota != "" && !slices.ContainsFunc(p.reserved, func(r reservation) bool { return r.Name == cost.Quota }):
			return refusal.New(refusal.BadRequest, "permit %d has no estimate for quota %q, and is still held; give the cost of %q", p.id, cost.Quota, p.reserved[0].Name)
		case cost.Quota != "":
		case !alike(p.unnamed(costs)):
			return refusal.New(refusal.BadRequest, "it is not clear which estimate of permit %d the cost is for, so it is still held; "+
				"name the quota of each cost, as in used.%s", p.id, p.reserved[0].Name)
		}
	}
	return nil
}

// alike reports whether reservations were made with one estimate. Several of 1 may be no estimates at all.
func alike(all []reservation) bool {
	return len(all) == 1 || len(all) > 1 && !slices.ContainsFunc(all, func(r reservation) bool { return r.estimate != all[0].estimate || r.estimate == 1 })
}

// settle corrects an estimate. An overrun needs no room, not even for its counter: the work has been done.
func (qs *Quotas) settle(r reservation, began sat.Time, used int64) {
	rule, exists := qs.rule(r.CounterID)
	if !exists || (used <= r.estimate || !rule.Counts()) && qs.counters.Peek(r.CounterID) == nil {
		return
	}
	n := qs.needCounter(r.CounterID)
	estimate := r.estimate
	if refund := estimate - max(used, 0); refund > 0 { // it is given back at the price that it was taken at
		estimate += r.surcharge.Of(estimate)
		used = estimate - refund - r.surcharge.Of(refund)
	}
	rule.Settle(&n.Counter, qs.host.Now(), began, estimate, used)
	qs.watch(r.CounterID, n, rule)
	qs.returned = append(qs.returned, r.CounterID)
}

package history

import "time"

// balances is the state of a Ledger's counters, in their order.
type balances struct {
	spent     [maxCounters]int64
	plan      string
	nextMonth bool
	out       [maxPermits]bool
}

// A call changes the balances, and reports whether its answer fits them.
type call interface {
	apply([]Counter, *balances) bool
}

func (c Counter) limit(plan string) int64 {
	if limit, has := c.Limits[plan]; has {
		return limit
	}
	return c.Limits[""]
}

func (c Counter) price(spent int64) int64 {
	if c.WarmsUp && spent == 0 {
		return 3
	}
	return 1
}

func (c Counter) admits(n, spent int64, plan string) bool {
	if c.Overdraft || n == 0 {
		n = 1
	}
	return n <= c.limit(plan)-spent
}

type request struct {
	Permit
	answered bool
	grant    Grant
}

func (r request) apply(counters []Counter, b *balances) bool {
	for i, c := range counters {
		if n, asked := r.costs[c.Quota]; asked && !c.admits(n, b.spent[i], b.plan) {
			return !r.answered
		}
	}
	fits := true
	b.out[r.number] = true
	for i, c := range counters {
		n, asked := r.costs[c.Quota]
		if !asked || c.limit(b.plan) == Unlimited {
			fits = fits && (r.grant.Quota != c.Quota || r.grant.Limit == 0)
			continue
		}
		price := c.price(b.spent[i])
		b.spent[i] += n * price
		fits = fits && r.grant.shows(c, b.spent[i], price, b)
	}
	return fits || !r.answered
}

// shows reports whether g is true to one of the counters that it charged. It describes the one that has least left.
func (g Grant) shows(c Counter, spent, price int64, b *balances) bool {
	limit := c.limit(b.plan)
	if c.Adaptive {
		limit = min(limit, g.Limit)
	}
	left := max(limit-spent, 0) / price
	if g.Quota != c.Quota {
		return g.Limit > 0 && g.Remaining <= left
	}
	return g.Limit == limit && g.Remaining == left && (!c.Monthly || b.nextMonth == (g.ResetMS > (24*time.Hour).Milliseconds()))
}

type release struct {
	permit Permit
	used   Amounts
}

func (r release) apply(counters []Counter, b *balances) bool {
	if !b.out[r.permit.number] {
		return true
	}
	b.out[r.permit.number] = false
	for i, c := range counters {
		if used, settled := r.used[c.Quota]; settled || c.Adaptive {
			b.spent[i] += used - r.permit.costs[c.Quota]
		}
	}
	return true
}

type reset struct{ quota string }

func (r reset) apply(counters []Counter, b *balances) bool {
	for i, c := range counters {
		if c.Quota == r.quota {
			b.spent[i] = 0
		}
	}
	return true
}

type assignment struct{ plan string }

func (a assignment) apply(_ []Counter, b *balances) bool {
	b.plan = a.plan
	return true
}

type monthEnds struct{}

func (monthEnds) apply(counters []Counter, b *balances) bool {
	b.nextMonth = true
	for i, c := range counters {
		if c.Monthly {
			b.spent[i] = 0
		}
	}
	return true
}

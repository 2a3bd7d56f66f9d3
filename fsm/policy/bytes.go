package policy

import (
	"maps"

	"github.com/sluicemq/sluice/limits"
)

// Priced spells out what a rate in bytes implies: the quota of 10MiB/s gets cost: bytes, and the rate becomes a
// plain count. It comes before the log, so a stored policy never depends on how a number was typed.
func (d *Document) Priced(c Change) (Change, error) {
	quotas := maps.Clone(c.Set.Quotas)
	for name, q := range sorted(c.Set.Quotas) {
		place := Place{Section: QuotasSection, Name: name}
		if q.inBytes() && q.Cost == nil {
			q.Cost = new(costBytes)
		}
		countsBytes := q.CountsBytes() || q.Cost == nil && !c.Replace && d.Quotas[name].CountsBytes()
		if q.inBytes() && !countsBytes {
			return c, place.at("cost").errorf("the rate is in bytes; remove cost, or write the rate as a plain count")
		}
		for at, a := range q.exceptions(place) {
			if a.inBytes() && !countsBytes {
				return c, at.at("rate").errorf("it is in bytes, and the quota counts requests; set cost to bytes, or write a plain count")
			}
		}
		q.Allowance, q.Plans, q.Overrides = q.counted(), allCounted(q.Plans), allCounted(q.Overrides)
		quotas[name] = q
	}
	c.Set.Quotas = quotas
	return c, nil
}

func (a Allowance) inBytes() bool { return a.Rate != nil && a.Rate.Bytes }

func (a Allowance) counted() Allowance {
	if a.inBytes() {
		a.Rate = &limits.Rate{Count: a.Rate.Count, Per: a.Rate.Per, Calendar: a.Rate.Calendar}
	}
	return a
}

func allCounted(given map[string]Allowance) map[string]Allowance {
	all := maps.Clone(given)
	for name, a := range given {
		all[name] = a.counted()
	}
	return all
}

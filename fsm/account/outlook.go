package account

import (
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// Outlook is a copy of a quota's counter, from which a node can say at any later time how long a blocked
// publish has left to wait. The counter itself may by then be on disk only.
type Outlook struct {
	id      CounterID
	rule    limits.Rule
	counter limits.Counter
}

// Outlook copies one.
func (v View) Outlook(id CounterID) *Outlook {
	rule, _ := v.a.Quotas.rule(id)
	return &Outlook{id, rule, v.a.Quotas.peekCounter(id).Clone()}
}

// Refusal is for an amount that comes after so many others like it.
func (o *Outlook) Refusal(amount sat.Size, others int, now int64) *refusal.Error {
	s := Shortage{Claim: quotaClaim(o.id, amount.Int64())}
	s.verdict = o.rule.Check(&o.counter, sat.At(now), s.needs(), anyDelay)
	wait := o.rule.WaitBehind(&o.counter, sat.At(now), limits.Line{Units: amount.Times(others).Int64(), Largest: s.needs()}, s.needs())
	if others > 0 {
		wait = allowForLateness(wait)
	}
	s.RetryAfter = max(s.verdict.RetryAfter, wait)
	return quotaRefusal(o.rule, s)
}

package account

import (
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// reviewedKeys is how many counters Review lists at a time.
const reviewedKeys = 1024

// watch arranges to delete a counter once it has refilled.
func (qs *Quotas) watch(id CounterID, n *counter, rule limits.Rule) {
	if n.watched {
		return
	}
	if idle := rule.IdleAt(&n.Counter); idle != sat.Never {
		n.watched = true
		qs.host.ExpireCounterAt(&n.expiry, sat.Latest(idle, qs.host.Now()), id)
	}
}

// ExpireCounter deletes a counter if it has refilled, or else arranges to look again. Order is that
// of the expiry that has come.
func (qs *Quotas) ExpireCounter(id CounterID, order uint64) {
	n := qs.counters.Edit(id)
	if n == nil || n.expiry.Order != order {
		return
	}
	n.watched, n.expiry = false, Expiry{}
	if rule, _ := qs.rule(id); rule.IdleAt(&n.Counter).After(qs.host.Now()) {
		qs.watch(id, n, rule)
		return
	}
	qs.counters.Delete(id)
}

// Review goes through the next counters from one up to another, and deletes those that have refilled. Without it
// the keys of a deleted quota could hold their room for years. Under a new rule it also brings expiries forward,
// which rewrites their counters.
func (qs *Quotas) Review(from, to CounterID, newRule bool) (next CounterID, reviewed int, more bool) {
	keys := qs.counters.LiveKeys(from, to, reviewedKeys)
	for _, encoded := range keys {
		next.Name, next.Key, _ = strings.Cut(encoded, "\x00")
		rule, _ := qs.rule(next)
		n := qs.counters.Peek(next)
		switch idle := rule.IdleAt(&n.Counter); {
		case idle == sat.Never:
		case !idle.After(qs.host.Now()):
			qs.host.ExpireCounterAt(&qs.counters.Edit(next).expiry, sat.Time{}, next)
			qs.counters.Delete(next)
		case !n.watched || newRule && (n.expiry.Order == 0 || idle.Add(time.Minute).Before(n.expiry.Due)):
			n = qs.counters.Edit(next)
			n.watched = false
			qs.watch(next, n, rule)
		}
	}
	next.Key += "\x00"
	return next, len(keys), len(keys) == reviewedKeys
}

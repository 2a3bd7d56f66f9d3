package queue

import (
	"maps"
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

const (
	// wokenKeys is how many lanes wakeLanes lists at a time.
	wokenKeys = 256
	// ListingSteps is what it costs to list keys, apart from a step for each.
	ListingSteps = 512
)

// PolicyMark is what a queue remembers of the policy under which its lanes began to wait.
type PolicyMark struct {
	// Version counts the changes of policy since the level Stepwise began.
	Version uint64
	ordered bool
}

// Code lists the stored fields.
func (m *PolicyMark) Code(c *codec.Coder) {
	codec.Int(c, &m.Version)
	codec.Bool(c, &m.ordered)
}

// UsePolicy changes the settings, and nothing that is stored.
func (q *Queue) UsePolicy(policy Policy, version uint64) {
	was := q.policy
	if q.policy, q.Resolved = policy, version; policy.Ordered != was.Ordered || (policy.KeyLimit == 0) != (was.KeyLimit == 0) {
		q.leases.recountKeys(&policy, q.holders())
	}
}

// SetPolicy is UsePolicy and Reconsider at once, as below the level Stepwise.
func (q *Queue) SetPolicy(env *Env, policy Policy) {
	q.wakeBusyKeys(env)
	q.UsePolicy(policy, 0)
	q.backlog.endThrottles()
}

// Reconsider has everything that waited under earlier settings ask again. It reports whether some
// lanes are out of the reach of any timer or lease, and need WakeLanes.
func (q *Queue) Reconsider() (stranded bool) {
	b, was := q.backlog, q.Considered
	q.Considered = PolicyMark{q.Resolved, q.policy.Ordered}
	stranded = was.ordered && !q.policy.Ordered && q.leases.count > 0
	if was.Version == 0 {
		// Nothing says whether it was ordered. And where release 0.1.0 let a wait wrap, it lost
		// track of the lane's timer.
		stranded = q.leases.count > 0 && !q.policy.Ordered && q.Resolved > 1 || b.throttles.id != 0 || q.metered()
		if b.throttles.id != 0 {
			b.throttles.due = sat.At(1)
		}
	}
	b.endThrottles()
	if stranded {
		b.unwoken = ""
	}
	return stranded && b.ready > 0
}

func (b *Backlog) endThrottles() {
	b.endHoldups(sat.Never)
	if !b.throttles.due.IsZero() {
		b.overdue, b.throttles = append(b.overdue, b.throttles), Schedule[Timer]{}
	}
}

// WakeLanes returns stranded lanes to the rotation for as long as there are steps, and reports
// whether it has been through them all.
func (q *Queue) WakeLanes(env *Env) (done bool) {
	for b := q.backlog; env.Step(); {
		var more bool
		if b.unwoken, more = b.wakeLanes(env, b.unwoken); !more {
			return true
		}
	}
	return false
}

// wakeLanes wakes the next few lanes from a key on.
func (b *Backlog) wakeLanes(env *Env, from Key) (next Key, more bool) {
	keys := env.LiveKeys(LaneID{b.id, from}, wokenKeys)
	env.Spend(ListingSteps + len(keys))
	for _, key := range keys {
		b.unthrottle(env, key)
	}
	if len(keys) < wokenKeys {
		return "", false
	}
	return keys[len(keys)-1] + "\x00", true
}

// wakeBusyKeys returns to the rotation the lanes that only the end of a lease would.
func (q *Queue) wakeBusyKeys(env *Env) {
	for _, key := range slices.Sorted(maps.Keys(q.leases.busy)) {
		q.backlog.wake(env, key)
	}
}

package queue

import (
	"iter"

	"github.com/sluicemq/sluice/internal/sat"
)

// An archive is a queue that has only a history: the recent messages of one topic. A retroactive subscription
// begins by recovering them.

// Archive keeps a message that its topic delivers at the given time.
func (q *Queue) Archive(env *Env, key Key, ref Ref, at sat.Time) {
	if q.Counts.Published++; at.After(env.Now) {
		ref.Due = at
	}
	q.finish(env, key, ref, "")
}

// From yields the history from a position on, of which the zero value is the first. The history must not change meanwhile.
func (h *History) From(env *Env, from Position) iter.Seq[Held] {
	return func(yield func(Held) bool) {
		due, order, more := from.time, from.order, h.messages > 0
		if due.Before(h.Oldest()) {
			due, order = h.Oldest(), 0
		}
		for more && !due.IsZero() {
			due, order = env.Acks.List(h.acks.id, due, order, func(at sat.Time, _ uint64, a *Ack) { more = more && yield(a.held(at)) })
		}
	}
}

// BeginRecovery has the queue lease nothing until EndRecovery, so that no message overtakes an older one.
func (q *Queue) BeginRecovery() { q.leases.comingBack++ }

// EndRecovery undoes BeginRecovery.
func (q *Queue) EndRecovery() { q.leases.comingBack-- }

// Recover takes in a message that is older than the queue, ahead of the later ones. It reports false if it has that already.
func (q *Queue) Recover(env *Env, key Key, ref Ref) bool {
	if env.Spend(seekSteps); ref.Due.After(env.Now) {
		due := ref.Due
		ref.Due = sat.Time{}
		q.Add(env, key, ref, due)
		return true
	}
	ref.rank(q.policy.Priorities)
	ref.Place = home(ref.ID)
	if _, found := q.backlog.locate(env, Spot{key, ref.Priority, ref.Place}); found != nil {
		return false
	}
	q.lastPlace = max(q.lastPlace, ref.Place)
	q.restore(env, key, ref)
	return true
}

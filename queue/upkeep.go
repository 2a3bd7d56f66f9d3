package queue

import (
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// upkeepEvery is the grain of upkeep, so that one entry serves many.
const upkeepEvery = time.Second

// Vacant reports whether it is a plain queue that nobody would miss: it holds nothing, has no consumer, and
// no operator has paused it or a key of it. What topics owe it is for the host to know.
func (q *Queue) Vacant() bool {
	return q.backlog.ready+q.backlog.delayed+q.leases.count == 0 && len(q.roster.all) == 0 &&
		q.Kind == Plain && !q.Paused && len(q.pausedKeys.sorted) == 0 && !q.Name.IsTemporary()
}

// idleEnd is when the queue is to be deleted as things stand, if ever. Its history runs out first.
func (q *Queue) idleEnd(now sat.Time) sat.Time {
	switch {
	case q.policy.DeleteAfterIdle == 0 || !q.Vacant() || q.History.Len() > 0:
		return sat.Time{}
	case q.IdleSince.IsZero():
		return now.Add(q.policy.DeleteAfterIdle)
	}
	return q.IdleSince.Add(q.policy.DeleteAfterIdle)
}

// NextUpkeep is what UpkeepAt should be under the policy in force.
func (q *Queue) NextUpkeep(now sat.Time) sat.Time {
	if q.History.Len() == 0 && q.policy.DeleteAfterIdle == 0 {
		return sat.Time{}
	}
	due := sat.Earliest(q.historyEnd(), q.idleEnd(now))
	if due.IsZero() {
		return due
	}
	return due.Add(upkeepEvery - time.Duration(due.Nanos())%upkeepEvery)
}

// planUpkeep ends a dispatch.
func (q *Queue) planUpkeep(env *Env) {
	if !q.Vacant() {
		q.IdleSince = sat.Time{}
	} else if q.IdleSince.IsZero() && env.Stepwise() {
		q.IdleSince = env.Now
	}
	q.UpkeepAt = q.NextUpkeep(env.Now)
}

// Upkeep drops what the history has kept long enough, for as long as there are steps. It reports whether
// the queue has been idle for its delete_after_idle.
func (q *Queue) Upkeep(env *Env) (idle bool) {
	for q.historyEnd().DueBy(env.Now) && env.Step() {
		q.History.DropOldest(env)
	}
	return q.idleEnd(env.Now).DueBy(env.Now)
}

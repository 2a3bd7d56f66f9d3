package fsm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// minDispatchSteps is the least of a queue's turn, in which it can pass all its quotas and be served.
const minDispatchSteps = 64

func (qs *queues) nextDue() sat.Time { return sat.Earliest(qs.due.Next(), qs.lines.due.Next()) }

// advance begins an entry, and runs the timers that have fallen due since the last. It comes before
// the commands, so that a message whose delay is over goes ahead of one published now.
func (qs *queues) advance() {
	env := qs.env
	if !env.Stepwise() {
		for name := range qs.due.DueBy(env.Now) {
			qs.edit(name).Advance(env)
		}
		return
	}
	for counter := range qs.lines.due.DueBy(env.Now) {
		if qs.edit(qs.lines.first(counter).queue); env.Steps < timerSteps/2 {
			break
		}
	}
	for name := range qs.due.DueBy(env.Now) {
		if env.Steps <= 0 {
			break
		}
		if q := qs.edit(name); !q.Lagging && env.Turn(turnSteps/4, func() { q.Advance(env) }) {
			q.Lagging = true
			qs.jobs.start(&catchUp{refOf(q)})
		}
	}
}

// catchUp runs the timers of a queue that has many due, as when its messages all expire.
type catchUp struct{ queueRef }

func (*catchUp) jobKind() jobKind { return kindCatchUp }

func (c *catchUp) resume(m *Machine, _ *job) {
	if q := c.peek(m); q != nil {
		q.Lagging = true
	}
}

func (c *catchUp) run(m *Machine) bool {
	q := c.edit(m)
	if q == nil {
		return true
	}
	q.Lagging = !q.Advance(m.env)
	return !q.Lagging
}

// wakeWaitingFor has the queues that wait for a permit of these counters ask again: the first in
// each line, or below the level Stepwise all that wait for their quotas.
func (qs *queues) wakeWaitingFor(returned []account.CounterID) {
	if qs.env.Stepwise() {
		for i := 0; i < len(returned) && qs.env.Steps > 0; i++ { // the rest are woken by their polls
			qs.edit(qs.lines.first(returned[i]).queue)
		}
		return
	}
	if len(returned) == 0 {
		return
	}
	quotas := map[string]bool{}
	for _, id := range returned {
		quotas[id.Name] = true
	}
	for name := range qs.due.DueBy(qs.env.Now.Add(account.PermitPoll)) {
		if wait := qs.peek(name).Waiting; wait != nil && quotas[wait.Quota] {
			qs.edit(name)
		}
	}
}

// dispatch ends an entry, and leases what it can in each queue that was touched.
func (qs *queues) dispatch(d *digest) {
	// A round touches further queues: for dead letters, the next in a line, and those that want more.
	for len(qs.touched) > 0 {
		// Queues may share a quota, so the one that was served longest ago goes first.
		round := slices.SortedFunc(maps.Values(qs.touched), func(a, b *queue.Queue) int {
			return cmp.Or(a.ServedAt.Compare(b.ServedAt), cmp.Compare(a.Name, b.Name))
		})
		clear(qs.touched)
		for i, q := range round {
			qs.dispatchShare(q, len(round)-i)
			d.addQueue(q)
			if next := qs.index(q); next != "" && qs.env.Steps > 0 {
				qs.edit(next)
			}
		}
	}
}

// dispatchShare gives a queue its share of the steps, among so many that are yet to be dispatched.
func (qs *queues) dispatchShare(q *queue.Queue, among int) {
	env := qs.env
	if !env.Stepwise() {
		q.Dispatch(env)
		return
	}
	if q.Considered.Version != qs.root.policyVersion {
		qs.edit(q.Name) // it was touched before the policy changed
	}
	spent := env.Spent
	wantsMore := env.Turn(max(env.Steps/among, minDispatchSteps), func() { q.Dispatch(env) })
	if wantsMore && env.Steps > 0 && env.Spent > spent {
		qs.touched[q.Name] = q
	}
}

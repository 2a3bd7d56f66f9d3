package fsm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/queue"
)

// advance begins an entry, and runs the timers that have fallen due since the last.
func (qs *queues) advance(now int64) {
	qs.env.Now, qs.env.Steps = now, stepsPerPhase
	for _, name := range qs.due.DueBy(now) {
		qs.edit(name).Advance(&qs.env)
	}
	qs.env.Steps = stepsPerPhase
}

func (qs *queues) discardPurged() {
	if qs.root.purging == 0 {
		return
	}
	qs.env.Steps = stepsPerPhase
	for _, backlog := range qs.purged.Sorted() {
		if !qs.purged.Edit(backlog.ID()).Discard(&qs.env) {
			return
		}
		qs.purged.Delete(backlog.ID())
		qs.root.purging--
	}
}

// wakeWaitingFor has the queues that wait for a permit of these quotas ask again.
func (qs *queues) wakeWaitingFor(quotas map[string]bool) {
	if len(quotas) == 0 {
		return
	}
	for _, name := range qs.due.DueBy(qs.env.Now + int64(account.PermitPoll)) {
		if wait := qs.peek(name).Waiting; wait != nil && quotas[wait.Quota] {
			qs.edit(name)
		}
	}
}

// dispatch ends an entry, and leases what it can in each queue that was touched.
func (qs *queues) dispatch(d *digest) {
	qs.env.Steps = stepsPerPhase
	// Dispatch touches further queues when it dead-letters an expired message.
	for len(qs.touched) > 0 {
		// Queues may share a quota, so the one that was served longest ago goes first.
		round := slices.SortedFunc(maps.Values(qs.touched), func(a, b *queue.Queue) int {
			return cmp.Or(cmp.Compare(a.ServedAt, b.ServedAt), cmp.Compare(a.Name, b.Name))
		})
		clear(qs.touched)
		for _, q := range round {
			q.Dispatch(&qs.env)
			d.addQueue(q)
			qs.index(q)
		}
	}
}

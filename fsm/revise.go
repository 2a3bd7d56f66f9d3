package fsm

import (
	"reflect"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// A new policy is in force at once, since a queue's part of it is worked out as it is needed. What is
// left to jobs is to wake those that waited under the old one.

// revisions is those jobs. There is one of each, however often the policy changes.
type revisions struct {
	revisiting bool
	reviews    map[string]*job
}

func (m *Machine) revise(changedQuotas []string) {
	m.caps.forget()
	if !m.env.Stepwise() {
		for _, q := range m.queues.table.Sorted() {
			resolved := m.routes.Resolve(q.Name)
			if len(changedQuotas) > 0 && len(resolved.DeliveryQuotas) > 0 || !reflect.DeepEqual(&resolved, q.Policy()) {
				m.queues.edit(q.Name).SetPolicy(m.env, resolved)
			}
		}
		m.accounts.Callers.ServeAll()
		return
	}
	m.revisitAll()
	m.effects.Work.items += len(changedQuotas)
	for _, name := range changedQuotas {
		if j := m.revisions.reviews[name]; j != nil {
			m.jobs.edit(j)
			j.task.(*review).again = true
		} else {
			m.revisions.reviews[name] = m.jobs.start(&review{next: account.CounterID{Name: name}})
		}
	}
}

func (m *Machine) revisitAll() {
	if m.root.policyVersion++; !m.revisions.revisiting {
		m.revisions.revisiting = true
		m.jobs.start(&revisit{version: m.root.policyVersion})
	}
}

// revisit has every waitlist, and every queue that is held back, ask again. If the policy changes
// meanwhile it goes round once more, so that no run of changes keeps it from the last of them.
type revisit struct {
	version  uint64
	waitlist account.CounterID
	queue    destination.Name
}

func (*revisit) jobKind() jobKind { return kindRevisit }

func (r *revisit) Code(c *codec.Coder) {
	codec.Int(c, &r.version)
	r.waitlist.Code(c)
	codec.String(c, &r.queue)
}

func (*revisit) resume(m *Machine, _ *job) { m.revisions.revisiting = true }

func (r *revisit) run(m *Machine) bool {
	for m.env.Step() {
		if next, found := m.accounts.Callers.ServeAfter(r.waitlist); found {
			r.waitlist = next
		} else if next, found := m.queues.heldBackAfter(r.queue); found {
			r.queue = next
			m.queues.edit(next)
		} else if r.version != m.root.policyVersion {
			*r = revisit{version: m.root.policyVersion}
		} else {
			m.revisions.revisiting = false
			return true
		}
	}
	return false
}

// wakeLanes wakes the keys of a queue that nothing else would, as when it is no longer ordered.
type wakeLanes struct{ queueRef }

func (*wakeLanes) jobKind() jobKind { return kindWakeLanes }

func (*wakeLanes) resume(*Machine, *job) {}

func (w *wakeLanes) run(m *Machine) bool {
	q := w.edit(m)
	return q == nil || q.WakeLanes(m.env)
}

// review goes through the counters of a quota that has changed.
type review struct {
	next  account.CounterID
	again bool
}

func (*review) jobKind() jobKind { return kindReview }

func (r *review) Code(c *codec.Coder) {
	r.next.Code(c)
	codec.Bool(c, &r.again)
}

func (r *review) resume(m *Machine, j *job) { m.revisions.reviews[r.next.Name] = j }

func (r *review) run(m *Machine) bool {
	name := r.next.Name
	next, reviewed, more := m.accounts.Quotas.Review(r.next, account.CounterID{Name: name + "\x01"}, true)
	switch m.env.Spend(queue.ListingSteps + reviewed); {
	case more:
		r.next = next
	case r.again:
		*r = review{next: account.CounterID{Name: name}}
	default:
		delete(m.revisions.reviews, name)
		return true
	}
	return false
}

// reviewAll goes through every counter as the level Stepwise begins. Earlier levels kept one for good if it
// would refill only after the end of time, even once its quota was deleted.
type reviewAll struct{ next account.CounterID }

func (*reviewAll) jobKind() jobKind { return kindReviewAll }

func (r *reviewAll) Code(c *codec.Coder) { r.next.Code(c) }

func (*reviewAll) resume(*Machine, *job) {}

func (r *reviewAll) run(m *Machine) bool {
	next, reviewed, more := m.accounts.Quotas.Review(r.next, account.CounterID{Name: "\xff"}, false) // which is in no UTF-8
	m.env.Spend(queue.ListingSteps + reviewed)
	r.next = next
	return !more
}

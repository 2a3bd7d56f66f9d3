package account

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/limits"
)

// Ending is how far the dropping of an incarnation's waiters and permits has come.
type Ending struct {
	waitlist CounterID
	permit   uint64
}

// Code lists the stored fields.
func (e *Ending) Code(c *codec.Coder) {
	e.waitlist.Code(c)
	codec.Int(c, &e.permit)
}

// BeginEnding sees to it that none of an incarnation's waiters is granted anything more.
func (cs *Callers) BeginEnding(owner uint64) { cs.ending[owner] = true }

// End drops an incarnation's waiters and takes back its permits for as long as there are steps, and
// reports whether that was all.
func (cs *Callers) End(owner uint64, e *Ending) (done bool) {
	for l := cs.waitlists.After(e.waitlist); l != nil && e.permit == 0; l = cs.waitlists.After(e.waitlist) {
		if !cs.host.Step() {
			return false
		}
		e.waitlist = l.id
		cs.dismiss(l.id, owner)
	}
	for p := cs.permits.After(e.permit); p != nil; p = cs.permits.After(e.permit) {
		if !cs.host.Step() {
			return false
		}
		if e.permit = p.id; p.owner == owner {
			cs.release(p, limits.Abandoned)
		}
	}
	delete(cs.ending, owner)
	return true
}

// dismiss takes an incarnation's waiters off a waitlist, unanswered.
func (cs *Callers) dismiss(id CounterID, owner uint64) {
	l := cs.waitlists.Edit(id)
	l.waiters = slices.DeleteFunc(l.waiters, func(w waiter) bool {
		if w.from.Owner == owner {
			l.count(&w, -1)
			cs.forgetWaiter(w.from, id)
		}
		return w.from.Owner == owner
	})
	cs.quotas.returned = append(cs.quotas.returned, id) // those behind may fit where they did not
}

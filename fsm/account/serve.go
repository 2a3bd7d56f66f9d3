package account

import "github.com/sluicemq/sluice/internal/sat"

// serve grants in order for as long as there is room. What it has no steps for falls due at once.
func (cs *Callers) serve(id CounterID) (done bool) {
	for l := cs.waitlists.Edit(id); l != nil; l = cs.waitlists.Peek(id) {
		if len(l.waiters) == 0 {
			cs.drop(l)
			break
		}
		if !cs.host.Step() {
			cs.setDue(l, cs.host.Now())
			return false
		}
		w := l.waiters[0]
		s, answered := Shortage{}, cs.ending[w.from.Owner]
		if !answered {
			s, answered = cs.attempt(&w)
		}
		if answered {
			cs.leaveAll(w.from)
		} else if cs.wait(w, s); l.headedBy(w.from) {
			break
		}
	}
	return true
}

// NextDue is when time alone will next make room for a waiter or end a receipt, if it will.
func (cs *Callers) NextDue() sat.Time { return sat.Earliest(cs.due.Next(), cs.receipts.due.Next()) }

// ServeDue serves the waitlists for which that time has come, for as long as there are steps.
func (cs *Callers) ServeDue() {
	for id, due := cs.due.First(cs.host.Now()); due && cs.serve(id); id, due = cs.due.First(cs.host.Now()) {
	}
	cs.receipts.expire()
}

// ServeAfter serves the next waitlist after the given one, as after a change of rules.
func (cs *Callers) ServeAfter(last CounterID) (next CounterID, found bool) {
	l := cs.waitlists.After(last)
	if l == nil {
		return CounterID{}, false
	}
	cs.serve(l.id)
	return l.id, true
}

// ServeAll serves every waitlist at once, as below the level Stepwise.
func (cs *Callers) ServeAll() {
	for _, l := range cs.waitlists.Sorted() {
		cs.serve(l.id)
	}
}

// ServeReturned serves the waitlists of the counters that got room back since the last call, and
// lists those counters. The list is good until the next return.
func (cs *Callers) ServeReturned() (returned []CounterID) {
	returned, cs.quotas.returned = cs.quotas.returned, cs.quotas.returned[:0]
	for _, id := range returned {
		cs.serve(id)
	}
	return returned
}

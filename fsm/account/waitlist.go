package account

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// waitlist is the callers who wait for one counter, in the order they came. It is replicated so that
// the order holds across nodes, and so that waiting costs one log entry however long it lasts.
type waitlist struct {
	id CounterID
	// due is when time alone will make room for the first, if it will.
	due     sat.Time
	waiters []waiter
	// weight is the sum of theirs.
	weight int
}

type waiter struct {
	from  Caller
	until sat.Time
	Request
}

func (l *waitlist) Code(c *codec.Coder) {
	l.id.Code(c)
	l.due.Code(c)
	if codec.Records(c, &l.waiters); c.Reading() {
		for i := range l.waiters {
			l.weight += l.waiters[i].weight()
		}
	}
}

func weighWaitlist(keyBytes int, l *waitlist) int { return queue.RecordWeight + 2*keyBytes + l.weight }

func (w *waiter) weight() int {
	weight := queue.RecordWeight + len(w.Key) + len(w.User)
	for _, name := range w.Quotas {
		weight += 1 + len(name)
	}
	return weight
}

func (w *waiter) Code(c *codec.Coder) {
	codec.Int(c, &w.from.Owner)
	codec.Int(c, &w.from.Ticket)
	w.until.Code(c)
	w.Request.Code(c)
}

// enlist puts w on the waitlist for what it is short of, or refuses it.
func (cs *Callers) enlist(w waiter, s Shortage) {
	if w.Patience == 0 || !cs.mayWait(s) {
		cs.refuse(w.from, s)
		return
	}
	l := cs.waitlists.Edit(s.CounterID)
	if l == nil {
		l = &waitlist{id: s.CounterID}
		cs.waitlists.Put(l.id, l)
		cs.retryAfter(l, s.RetryAfter)
	}
	w.Quotas = slices.Clone(w.Quotas)
	l.waiters, l.weight = append(l.waiters, w), l.weight+w.weight()
	cs.noteWaiter(w.from, l.id)
}

func (cs *Callers) noteWaiter(who Caller, id CounterID) {
	cs.waiters[who] = id
	cs.waiting[id.Name]++
}

func (cs *Callers) forgetWaiter(l *waitlist, w *waiter) {
	l.weight -= w.weight()
	delete(cs.waiters, w.from)
	if cs.waiting[l.id.Name]--; cs.waiting[l.id.Name] == 0 {
		delete(cs.waiting, l.id.Name)
	}
}

// retryAfter has a waitlist served again after a time, or with 0 only when room is returned.
func (cs *Callers) retryAfter(l *waitlist, after time.Duration) {
	var due sat.Time
	if after > 0 {
		due = cs.host.Now().Add(after)
	}
	cs.setDue(l, due)
}

func (cs *Callers) setDue(l *waitlist, due sat.Time) {
	l.due = due
	cs.due.Set(l.id, due)
}

// serve grants in order for as long as there is room. What it has no steps for falls due at once.
func (cs *Callers) serve(id CounterID) (done bool) {
	l := cs.waitlists.Edit(id)
	if l == nil {
		return true
	}
	for len(l.waiters) > 0 {
		if !cs.host.Step() {
			cs.setDue(l, cs.host.Now())
			return false
		}
		w := l.waiters[0]
		s, answered := Shortage{}, cs.ending[w.from.Owner]
		if !answered {
			s, answered = cs.attempt(&w, id)
		}
		if !answered && s.CounterID == id && !s.Final {
			cs.retryAfter(l, s.RetryAfter)
			return true
		}
		l.waiters = l.waiters[1:]
		cs.forgetWaiter(l, &w)
		if !answered {
			cs.enlist(w, s)
		}
	}
	cs.setDue(l, sat.Time{})
	cs.waitlists.Delete(id)
	return true
}

// Withdraw takes a request off its waitlist, if it is still there, and refuses it.
func (cs *Callers) Withdraw(who Caller) {
	id, waiting := cs.waiters[who]
	if !waiting {
		return
	}
	// Those who give up have mostly waited longest, so the ones ahead are few, and are shifted.
	l := cs.waitlists.Edit(id)
	at := slices.IndexFunc(l.waiters, func(w waiter) bool { return w.from == who })
	s := Shortage{Claim: quotaClaim(id, l.waiters[at].N)}
	cs.forgetWaiter(l, &l.waiters[at])
	copy(l.waiters[1:], l.waiters[:at])
	l.waiters = l.waiters[1:]
	cs.quotas.returned = append(cs.quotas.returned, id) // those behind may fit where it did not
	cs.quotas.fits(&s, cs.host.Now())
	cs.refuse(who, s)
}

// NextDue is when time alone will next make room for a waiter, if it will.
func (cs *Callers) NextDue() sat.Time { return cs.due.Next() }

// ServeDue serves the waitlists for which that time has come, for as long as there are steps.
func (cs *Callers) ServeDue() {
	for id, due := cs.due.First(cs.host.Now()); due && cs.serve(id); id, due = cs.due.First(cs.host.Now()) {
	}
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

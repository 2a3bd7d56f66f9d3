package account

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
)

// waitlist is the callers who wait for one counter, in the order they came. It is replicated so that
// the order holds across nodes, and so that waiting costs one log entry however long it lasts.
type waitlist struct {
	id CounterID
	// due is when time alone will make room for the first, or 0.
	due     int64
	waiters []waiter
}

type waiter struct {
	from  Caller
	until int64
	Request
}

func (l *waitlist) Code(c *codec.Coder) {
	l.id.Code(c)
	codec.Int(c, &l.due)
	codec.Records(c, &l.waiters)
}

func (w *waiter) Code(c *codec.Coder) {
	codec.Int(c, &w.from.Owner)
	codec.Int(c, &w.from.Ticket)
	codec.Int(c, &w.until)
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
		cs.setDue(l, s.RetryAfter)
	}
	w.Quotas = slices.Clone(w.Quotas)
	l.waiters = append(l.waiters, w)
	cs.noteWaiter(w.from, l.id)
}

func (cs *Callers) noteWaiter(who Caller, id CounterID) {
	cs.waiters[who] = id
	cs.waiting[id.Name]++
}

func (cs *Callers) forgetWaiter(who Caller, id CounterID) {
	delete(cs.waiters, who)
	if cs.waiting[id.Name]--; cs.waiting[id.Name] == 0 {
		delete(cs.waiting, id.Name)
	}
}

func (cs *Callers) setDue(l *waitlist, after time.Duration) {
	l.due = 0
	if after > 0 {
		l.due = cs.host.Now() + int64(after)
	}
	cs.due.Set(l.id, l.due)
}

// serve grants in order for as long as there is room.
func (cs *Callers) serve(id CounterID) {
	l := cs.waitlists.Edit(id)
	if l == nil {
		return
	}
	for len(l.waiters) > 0 {
		w := l.waiters[0]
		s, answered := cs.attempt(&w, id)
		if !answered && s.CounterID == id && !s.Final {
			cs.setDue(l, s.RetryAfter)
			return
		}
		l.waiters = l.waiters[1:]
		cs.forgetWaiter(w.from, id)
		if !answered {
			cs.enlist(w, s)
		}
	}
	cs.setDue(l, 0)
	cs.waitlists.Delete(id)
}

// dismiss takes waiters off a waitlist, unanswered. Those behind may fit where they did not.
func (cs *Callers) dismiss(id CounterID, leaves func(*waiter) bool) {
	l := cs.waitlists.Edit(id)
	l.waiters = slices.DeleteFunc(l.waiters, func(w waiter) bool {
		if !leaves(&w) {
			return false
		}
		cs.forgetWaiter(w.from, id)
		return true
	})
	cs.quotas.returned = append(cs.quotas.returned, id)
}

// Withdraw takes a request off its waitlist, if it is still there, and refuses it.
func (cs *Callers) Withdraw(who Caller) {
	id, waiting := cs.waiters[who]
	if !waiting {
		return
	}
	s := Shortage{Claim: quotaClaim(id, 0)}
	cs.dismiss(id, func(w *waiter) bool {
		if w.from == who {
			s.Amount = w.N
		}
		return w.from == who
	})
	cs.quotas.fits(&s, cs.host.Now())
	cs.refuse(who, s)
}

// NextDue is when time alone will next make room for a waiter, or 0.
func (cs *Callers) NextDue() int64 { return cs.due.Next() }

// ServeDue serves the waitlists for which that time has come.
func (cs *Callers) ServeDue() {
	for _, id := range cs.due.DueBy(cs.host.Now()) {
		cs.serve(id)
	}
}

// ServeAll serves every waitlist, as after a change of rules.
func (cs *Callers) ServeAll() {
	for _, l := range cs.waitlists.Sorted() {
		cs.serve(l.id)
	}
}

// ServeReturned serves the waitlists of the counters that got room back since the last call, and
// names their quotas.
func (cs *Callers) ServeReturned() (quotas map[string]bool) {
	if len(cs.quotas.returned) == 0 {
		return nil
	}
	quotas = map[string]bool{}
	for _, id := range cs.quotas.returned {
		cs.serve(id)
		quotas[id.Name] = true
	}
	cs.quotas.returned = cs.quotas.returned[:0]
	return quotas
}

package account

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// A caller who asks several quotas waits on the list of one that is short, at the place of its arrival.
// Being on all of them was turned down: one spent key would hold up every quota that it is asked with.
// Being on only one would let two busy counters take turns in being short, for ever. So a caller
// who moves on keeps the place that it has reached, if the wait that is left is a short one.

// shortWait is always worth keeping a place for. A longer one is if the caller has waited as long already.
const shortWait = time.Second

// wait puts w on the waitlist for what it is short of, and takes it off those that it may not hold up.
// It refuses one who cannot wait.
func (cs *Callers) wait(w waiter, s Shortage) {
	listed := slices.Contains(cs.places[w.from], s.CounterID)
	if s.Final || !listed && (w.Patience == 0 || !cs.mayWait(s)) {
		cs.leaveAll(w.from)
		cs.refuse(&w, s)
		return
	}
	if !listed {
		cs.join(w, s.CounterID)
	}
	l := cs.waitlists.Edit(s.CounterID)
	first := l.headedBy(w.from)
	if first {
		cs.retryAfter(l, s.RetryAfter)
	}
	for _, id := range slices.Clone(cs.places[w.from]) {
		switch {
		case id == s.CounterID:
		case !first || !cs.keepsPlace(&w, id, s):
			cs.leave(w.from, id)
		case cs.waitlists.Peek(id).headedBy(w.from):
			cs.setDue(cs.waitlists.Edit(id), sat.Time{})
		}
	}
}

// keepsPlace reports whether w may hold up a waitlist while it is the first to wait out a shortage.
// One key never holds up a counter that all keys share.
func (cs *Callers) keepsPlace(w *waiter, id CounterID, s Shortage) bool {
	waited := w.Patience - w.until.Sub(cs.host.Now())
	return w.order != 0 && (id.Key != "" || s.Key == "") && s.RetryAfter <= max(waited, shortWait)
}

// mayWait reports whether a caller with patience could join a waitlist instead of being refused.
// A breaker and a leaky bucket have none: failing fast, or a bounded wait, is their point.
func (cs *Callers) mayWait(s Shortage) bool {
	rule, _ := cs.quotas.rule(s.CounterID)
	if s.Final || rule.Algorithm == limits.Breaker || rule.Algorithm == limits.LeakyBucket {
		return false
	}
	waiting := 0
	if l := cs.waitlists.Peek(s.CounterID); l != nil {
		waiting = len(l.waiters)
	}
	return waiting < cs.quotas.rules[s.Name].WaitingLine()
}

func (cs *Callers) join(w waiter, id CounterID) {
	if w.order == arriving {
		if w.order, w.Quotas, w.Parts = 0, slices.Clone(w.Quotas), slices.Clone(w.Parts); cs.host.Stepwise() {
			w.order = cs.host.NewID()
		}
	}
	l := cs.waitlists.Edit(id)
	if l == nil {
		l = &waitlist{id: id}
		cs.waitlists.Put(id, l)
	}
	l.add(w)
	cs.noteWaiter(w.from, id)
}

// leave takes a caller off a waitlist. If it was the first, the next is due.
func (cs *Callers) leave(who Caller, id CounterID) {
	l := cs.waitlists.Edit(id)
	if l.headedBy(who) {
		cs.setDue(l, cs.host.Now())
	}
	l.remove(who)
	if cs.forgetWaiter(who, id); len(l.waiters) == 0 {
		cs.drop(l)
	}
}

func (cs *Callers) leaveAll(who Caller) {
	for len(cs.places[who]) > 0 {
		cs.leave(who, cs.places[who][0])
	}
}

func (cs *Callers) drop(l *waitlist) {
	cs.setDue(l, sat.Time{})
	cs.waitlists.Delete(l.id)
}

// noteWaiter keeps a caller's places in order, as they are after a restart.
func (cs *Callers) noteWaiter(who Caller, id CounterID) {
	at, _ := slices.BinarySearchFunc(cs.places[who], id, CounterID.Compare)
	cs.places[who] = slices.Insert(cs.places[who], at, id)
	cs.waiting[id.Name]++
}

func (cs *Callers) forgetWaiter(who Caller, id CounterID) {
	at := slices.Index(cs.places[who], id)
	if cs.places[who] = slices.Delete(cs.places[who], at, at+1); len(cs.places[who]) == 0 {
		delete(cs.places, who)
	}
	if cs.waiting[id.Name]--; cs.waiting[id.Name] == 0 {
		delete(cs.waiting, id.Name)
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

// Withdraw takes a request off its waitlists, if it is still there, and refuses it.
func (cs *Callers) Withdraw(who Caller) {
	places := slices.Clone(cs.places[who])
	if len(places) == 0 {
		return
	}
	var w waiter
	for _, id := range places {
		w = cs.waitlists.Edit(id).remove(who)
		cs.forgetWaiter(who, id)
		cs.quotas.returned = append(cs.quotas.returned, id) // those behind may fit where it did not
	}
	s := Shortage{Claim: quotaClaim(places[0], w.asks(places[0].Name).Int64())}
	cs.quotas.fits(&s, cs.host.Now())
	cs.refuse(&w, s)
}

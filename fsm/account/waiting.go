package account

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// A caller who asks several quotas stands on the waitlist of each that is short or has one, at the place of its
// arrival. On only one at a time, two busy counters could take turns in being short, for ever. On all for good, one
// spent counter would hold up every other that it is asked with. So it gives up the front of one list while
// another makes no headway, and gets its place back when it returns.

// shortWait is always worth keeping a place for. A longer one is if the caller had waited as long before it began.
const shortWait = time.Second

// arrive is wait for a request that was just attempted.
func (cs *Callers) arrive(w waiter, s Shortage) {
	if w.Patience == 0 || !cs.mayWait(s) {
		cs.refuse(&w, s)
		return
	}
	if w.order, w.Quotas, w.Parts = 0, slices.Clone(w.Quotas), slices.Clone(w.Parts); cs.host.Stepwise() {
		w.order = cs.host.NewID()
		for _, claim := range cs.claims {
			if cs.waitlists.Peek(claim.CounterID) != nil && cs.mayWait(Shortage{Claim: claim}) {
				cs.join(w, claim.CounterID)
			}
		}
	}
	cs.wait(w, s)
}

// wait puts w on the waitlist for what it is short of, and takes it off those that it may not hold up.
// It refuses one who cannot wait.
func (cs *Callers) wait(w waiter, s Shortage) {
	listed := slices.Contains(cs.places[w.from], s.CounterID)
	if s.Final || !listed && !cs.mayWait(s) {
		cs.leaveAll(w.from)
		cs.refuse(&w, s)
		return
	}
	if !listed {
		cs.join(w, s.CounterID)
	}
	awaited := cs.waitlists.Edit(s.CounterID)
	if awaited.headedBy(w.from) {
		cs.retryAfter(awaited, s.RetryAfter)
	}
	for _, id := range slices.Clone(cs.places[w.from]) {
		switch l := cs.waitlists.Peek(id); {
		case l == awaited:
		case !cs.keepsPlace(&w, l, awaited):
			cs.leave(w.from, id)
		case l.headedBy(w.from):
			cs.retryAfter(cs.waitlists.Edit(id), shortWait) // to see whether the other still makes headway
		}
	}
}

// keepsPlace reports whether w may stay on one waitlist while it waits on another. One key never holds up a counter
// that all keys share, and holds up another key only for its own turn.
func (cs *Callers) keepsPlace(w *waiter, l, awaited *waitlist) bool {
	switch key := awaited.id.Key; {
	case w.order == 0 || key != "" && l.id.Key == "":
		return false
	case !l.headedBy(w.from):
		return true
	case key != "" && key != l.id.Key && !awaited.headedBy(w.from):
		return false
	}
	now := cs.host.Now()
	waited, stalled := w.Patience-w.until.Sub(now), now.Sub(awaited.movedAt)
	return sat.Latest(awaited.due, now).Sub(awaited.movedAt) <= max(waited-stalled, shortWait)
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
	l := cs.waitlists.Edit(id)
	if l == nil {
		l = &waitlist{id: id}
		cs.waitlists.Put(id, l)
	}
	if l.add(w); l.headedBy(w.from) {
		cs.noteMove(l)
	}
	cs.noteWaiter(w.from, id)
}

// leave takes a caller off a waitlist. If it was the first, the next is due.
func (cs *Callers) leave(who Caller, id CounterID) {
	l := cs.waitlists.Edit(id)
	if l.headedBy(who) {
		cs.setDue(l, cs.host.Now())
		cs.noteMove(l)
	}
	l.remove(who)
	if cs.forgetWaiter(who, id); len(l.waiters) == 0 {
		cs.drop(l)
	}
}

func (cs *Callers) noteMove(l *waitlist) {
	if cs.host.Stepwise() {
		l.movedAt = cs.host.Now()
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

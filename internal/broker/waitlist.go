package broker

import (
	"container/list"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/refusal"
)

// waitlist is the producers that wait for room on one meter. They go in rotation, a message each.
type waitlist struct {
	meter     account.MeterID
	cause     *refusal.Error
	producers list.List
	// earmarked is the publication for which the cluster keeps room, if there is one.
	earmarked *publication
}

// waitlistAhead returns a waitlist whose producers have waited longer for room that pub needs.
func (a *admission) waitlistAhead(pub *publication) *waitlist {
	if len(a.waitlists) == 0 {
		return nil
	}
	for _, claim := range pub.claims {
		if l := a.waitlists[claim.MeterID]; l != nil && l.producers.Front() != pub.producer.place {
			return l
		}
	}
	return nil
}

func (a *admission) waitlistFor(shortage *account.Shortage) *waitlist {
	l := a.waitlists[shortage.MeterID]
	if l == nil {
		l = &waitlist{meter: shortage.MeterID, cause: a.replica.State().Accounts().Refusal(*shortage)}
		a.waitlists[l.meter] = l
	}
	if due := a.replica.Now() + int64(shortage.RetryAfter); shortage.RetryAfter > 0 && (a.alarmAt == 0 || due < a.alarmAt) {
		a.alarmAt = due
		a.alarm.Reset(shortage.RetryAfter)
	}
	return l
}

func (a *admission) join(pub *publication, l *waitlist) {
	if p := pub.producer; p.waitlist != l {
		a.leave(p)
		p.waitlist, p.place = l, l.producers.PushBack(p)
	}
	if pub.told != l.cause {
		pub.told = l.cause
		pub.producer.session.send(&Blocked{Request: pub.request, Cause: l.cause})
	}
}

func (a *admission) leave(p *producer) {
	l := p.waitlist
	if l == nil {
		return
	}
	if l.earmarked != nil && l.earmarked.producer == p {
		a.endEarmark(l)
	}
	l.producers.Remove(p.place)
	p.waitlist, p.place = nil, nil
	if l.producers.Len() == 0 {
		delete(a.waitlists, l.meter)
	}
}

func (a *admission) serveAll() {
	for _, l := range a.waitlists {
		a.serve(l)
	}
}

func (a *admission) serve(l *waitlist) {
	for l.producers.Len() > 0 && a.serveFirst(l) {
	}
}

// serveFirst reports whether the waitlist moved.
func (a *admission) serveFirst(l *waitlist) bool {
	p := l.producers.Front().Value.(*producer)
	if len(p.bounced) > 0 {
		a.leave(p) // it resumes once all its publications are back
		return true
	}
	if !a.admit(p.waiting[0], l) {
		return p.waitlist != l
	}
	p.unwait(0)
	if l.producers.Len() > 1 {
		a.leave(p)
	}
	p.resume()
	return true
}

// blocked yields the producers on every waitlist.
func (a *admission) blocked(yield func(*producer) bool) {
	for _, l := range a.waitlists {
		for place := l.producers.Front(); place != nil; place = place.Next() {
			if !yield(place.Value.(*producer)) {
				return
			}
		}
	}
}

// expire ends the waits whose time is up.
func (a *admission) expire() {
	var overdue []*producer
	for p := range a.blocked {
		if p.earliestDeadline != 0 && p.earliestDeadline <= a.replica.Now() {
			overdue = append(overdue, p)
		}
	}
	for _, p := range overdue {
		p.expire()
	}
}

package broker

import (
	"container/list"
	"fmt"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
)

const (
	// stagnantAfter is how long a waitlist stays among the lively without moving.
	stagnantAfter = time.Second
	// Working out what a publication needs costs as much as it has parts. So a waitlist that is headed by
	// one of more than fewParts rests for restPerPart each, between its turns.
	fewParts    = 64
	restPerPart = 50 * time.Microsecond
)

// waitlist is the producers that wait for room on one meter. They go in rotation, a message each.
type waitlist struct {
	meter account.MeterID
	cause *refusal.Error
	// outlook is set if the meter is a quota's.
	outlook   *account.Outlook
	producers list.List
	// earmarked is the publication for which the cluster keeps room, if there is one.
	earmarked           *publication
	movedAt, restsUntil int64
	// alarm serves it when time alone makes room, at alarmAt.
	alarm   *time.Timer
	alarmAt int64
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
		l = &waitlist{meter: shortage.MeterID, cause: a.replica.State().Accounts().Refusal(*shortage), movedAt: a.replica.Now()}
		a.waitlists[l.meter] = l
		a.lively.add(l)
	}
	if shortage.Kind == account.QuotaMeter {
		l.outlook = a.replica.State().Accounts().Outlook(shortage.CounterID)
	}
	if due := a.replica.Now() + int64(shortage.RetryAfter); shortage.RetryAfter > 0 && (l.alarmAt == 0 || due < l.alarmAt) {
		l.stopAlarm()
		l.alarmAt, l.alarm = due, time.AfterFunc(shortage.RetryAfter, func() {
			a.replica.Lock()
			defer a.replica.Unlock()
			l.alarmAt = 0
			a.serve(l)
		})
	}
	return l
}

// causeFor says what holds a publication back now, when so many of its producer's others will go first.
// It names no key but the publication's own.
func (l *waitlist) causeFor(pub *publication, own int) *refusal.Error {
	if l.outlook == nil {
		return l.cause
	}
	now, others := pub.producer.session.broker.replica.Now(), own+l.producers.Len()-1
	if i := slices.IndexFunc(pub.claims, func(c account.Claim) bool { return c.MeterID == l.meter }); i >= 0 {
		return l.outlook.Refusal(pub.claims[i].Amount, others, now)
	}
	behind := l.outlook.Refusal(sat.SizeOf(1), others, now)
	behind.Message = fmt.Sprintf("quota %q holds back an earlier publish of the same producer; give each key a producer of its own", l.meter.Name)
	return behind
}

func (l *waitlist) stopAlarm() {
	if l.alarm != nil {
		l.alarm.Stop()
	}
}

func (a *admission) join(pub *publication, l *waitlist) {
	if p := pub.producer; p.waitlist != l {
		a.leave(p)
		p.waitlist, p.place = l, l.producers.PushBack(p)
		a.relist(p)
	}
	if pub.told != l.cause {
		pub.told = l.cause
		pub.producer.session.send(&Blocked{Request: pub.request, Cause: l.causeFor(pub, 0)})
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
	a.relist(p)
	if l.producers.Len() == 0 {
		delete(a.waitlists, l.meter)
		l.stopAlarm()
	}
}

// serveSome gives their turn to n of the lively waitlists, and to n of the stagnant.
func (a *admission) serveSome(n int) {
	for _, r := range [...]*rotation[*waitlist]{&a.lively, &a.stagnant} {
		r.visit(n, func(l *waitlist) bool {
			if a.replica.Now() >= l.restsUntil {
				a.serve(l)
			}
			home := &a.lively
			if a.replica.Now()-l.movedAt > int64(stagnantAfter) {
				home = &a.stagnant
			}
			if l.producers.Len() > 0 && home != r {
				home.add(l)
			}
			return l.producers.Len() > 0 && home == r
		})
	}
}

func (a *admission) serve(l *waitlist) {
	for l.producers.Len() > 0 && a.serveFirst(l) {
		l.movedAt = a.replica.Now()
	}
}

// serveFirst reports whether the waitlist moved.
func (a *admission) serveFirst(l *waitlist) bool {
	p := l.producers.Front().Value.(*producer)
	if len(p.bounced) > 0 {
		a.leave(p) // it resumes once all its publications are back
		return true
	}
	if pub := p.waiting[0]; !a.admit(pub, l) {
		if parts := len(pub.command.Messages) + len(pub.acks) + len(pub.claims); parts > fewParts {
			l.restsUntil = a.replica.Now() + int64(parts)*int64(restPerPart)
		}
		return p.waitlist != l
	}
	p.unwait(0)
	if l.producers.Len() > 1 {
		a.leave(p)
	}
	p.resume()
	return true
}

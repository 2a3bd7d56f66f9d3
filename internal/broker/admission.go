package broker

import (
	"container/list"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/refusal"
)

// eagerLines is how many lines are served after every entry. With more, the next watch does it.
const eagerLines = 64

// admission decides when a publication goes to the log. It looks at this node's replica
// first, so that a blocked producer or a flood of refusals writes nothing.
type admission struct {
	broker *Broker
	// ahead is the room claimed by what has been proposed and not yet applied.
	ahead map[fsm.MeterID]int64
	lines map[fsm.MeterID]*line
	// resumable producers got publications back from the log during the current entry.
	resumable []*producer
	// alarm serves the lines when time alone makes room for one, at alarmAt.
	alarm   *time.Timer
	alarmAt int64
}

// line is the producers that wait for room on one meter. They go in turn, a message each.
type line struct {
	meter     fsm.MeterID
	cause     *refusal.Error
	producers list.List
	// turn is the publication for which the cluster keeps room, if there is one.
	turn *publication
}

func newAdmission(b *Broker) admission {
	alarm := time.AfterFunc(time.Hour, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.now, b.admission.alarmAt = b.node.Now(), 0
		b.admission.serveLines()
	})
	alarm.Stop()
	return admission{broker: b, ahead: map[fsm.MeterID]int64{}, lines: map[fsm.MeterID]*line{}, alarm: alarm}
}

// admit proposes or answers the first publication of its producer. If it has to wait, admit
// puts the producer in a line and reports false. It may pass those in the line it heads.
func (a *admission) admit(pub *publication, heading *line) (settled bool) {
	b, p := a.broker, pub.producer
	if pub.command.Age = pub.age(b.now); pub.resent {
		if outcome, decided := b.machine.Decided(&pub.command.Stream); decided {
			p.finish(pub, outcome)
			return true
		}
	}
	pub.claims = b.machine.Demand(&pub.command, pub.fewClaims[:0])
	shortage, short := b.machine.Shortage(pub.claims, a.ahead, b.now, pub.turnOwner())
	patient := pub.mayWait(b.now) && !slices.ContainsFunc(pub.acks, localAck.stale)
	switch {
	case short && patient && !shortage.Final:
		a.join(pub, a.lineFor(shortage))
		a.askTurn(pub, shortage)
		return false
	case short && !pub.resent && len(pub.command.Acks) == 0:
		p.refuse(pub, b.machine.RefusalFor(shortage), shortage.MeterID)
		return true
	case !short && patient && heading == nil:
		if l := a.lineAhead(pub); l != nil {
			a.join(pub, l)
			return false
		}
	}
	pub.command.MayBlock = patient && !short
	p.propose(pub)
	return true
}

// lineAhead returns a line whose producers have waited longer for room that pub needs.
func (a *admission) lineAhead(pub *publication) *line {
	if len(a.lines) == 0 {
		return nil
	}
	for _, claim := range pub.claims {
		if l := a.lines[claim.MeterID]; l != nil && l.producers.Front() != pub.producer.place {
			return l
		}
	}
	return nil
}

func (a *admission) lineFor(shortage fsm.Shortage) *line {
	l := a.lines[shortage.MeterID]
	if l == nil {
		l = &line{meter: shortage.MeterID, cause: a.broker.machine.RefusalFor(shortage)}
		a.lines[l.meter] = l
	}
	if due := a.broker.now + int64(shortage.RetryAfter); shortage.RetryAfter > 0 && (a.alarmAt == 0 || due < a.alarmAt) {
		a.alarmAt = due
		a.alarm.Reset(shortage.RetryAfter)
	}
	return l
}

func (a *admission) join(pub *publication, l *line) {
	if p := pub.producer; p.line != l {
		a.leaveLine(p)
		p.line, p.place = l, l.producers.PushBack(p)
	}
	if pub.told != l.cause {
		pub.told = l.cause
		pub.producer.session.send(&Blocked{Request: pub.request, Cause: l.cause})
	}
}

func (a *admission) leaveLine(p *producer) {
	l := p.line
	if l == nil {
		return
	}
	if l.turn != nil && l.turn.producer == p {
		a.endTurn(l)
	}
	l.producers.Remove(p.place)
	p.line, p.place = nil, nil
	if l.producers.Len() == 0 {
		delete(a.lines, l.meter)
	}
}

// claim adds claims to those ahead, or with a sign of -1 takes them off.
func (a *admission) claim(claims []fsm.Claim, sign int64) {
	for _, c := range claims {
		if total := a.ahead[c.MeterID] + sign*c.Amount; total != 0 {
			a.ahead[c.MeterID] = total
		} else {
			delete(a.ahead, c.MeterID)
		}
	}
}

// resumeLater waits for the end of the entry, when all its claims have been taken off.
func (a *admission) resumeLater(p *producer) {
	a.leaveLine(p)
	a.resumable = append(a.resumable, p)
}

func (a *admission) afterEntry() {
	for _, p := range a.resumable {
		p.resume()
	}
	a.resumable = nil
	if len(a.lines) <= eagerLines {
		a.serveLines()
	}
}

func (a *admission) serveLines() {
	for _, l := range a.lines {
		for l.producers.Len() > 0 && a.serveFirst(l) {
		}
	}
}

// serveFirst reports whether the line moved.
func (a *admission) serveFirst(l *line) bool {
	p := l.producers.Front().Value.(*producer)
	if len(p.bounced) > 0 {
		a.leaveLine(p) // it resumes once all its publications are back
		return true
	}
	if !a.admit(p.waiting[0], l) {
		return p.line != l
	}
	p.unwait(0)
	if l.producers.Len() > 1 {
		a.leaveLine(p)
	}
	p.resume()
	return true
}

// expire ends the waits whose time is up.
func (a *admission) expire() {
	var overdue []*producer
	for _, l := range a.lines {
		for place := l.producers.Front(); place != nil; place = place.Next() {
			if p := place.Value.(*producer); p.earliestDeadline != 0 && p.earliestDeadline <= a.broker.now {
				overdue = append(overdue, p)
			}
		}
	}
	for _, p := range overdue {
		p.expire()
	}
}

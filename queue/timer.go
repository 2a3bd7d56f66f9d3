package queue

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// Timer is something that a backlog has to do later. One that has been overtaken, and could
// not be cancelled, finds nothing to do.
type Timer struct {
	kind timerKind
	key  Key
	ref  *Ref
	// order is its own, if it may be cancelled.
	order uint64
	// until is when a delayed message would have been ready, if it expires before that.
	until sat.Time
}

type timerKind uint8

const (
	arrive timerKind = iota + 1
	resume
	unthrottle
	expireHeads
	expireOne
)

// Code lists the stored fields.
func (t *Timer) Code(c *codec.Coder) {
	codec.Enum(c, &t.kind, expireOne)
	t.key.Code(c)
	codec.Optional(c, &t.ref)
	codec.Added(c, codec.Stepwise, &t.order, codec.Int)
	codec.AddedRecord(c, codec.Stepwise, &t.until)
}

// An alarm is a lane's note of one of its timers. From the level Stepwise it has the timer's order,
// and cancels a timer that is of no more use, so that nothing outlasts a key's messages.
type alarm struct {
	due   sat.Time
	order uint64
}

func (a *alarm) isSet() bool { return !a.due.IsZero() }

func (l *Lane) alarm(kind timerKind) *alarm {
	switch kind {
	case resume:
		return &l.paused
	case unthrottle:
		return &l.throttled
	default:
		return &l.expiry
	}
}

// setAlarm moves one of a lane's alarms. The zero time clears it.
func (b *Backlog) setAlarm(env *Env, key Key, lane *Lane, kind timerKind, due sat.Time) {
	a, schedule := lane.alarm(kind), &b.timers
	if kind == unthrottle {
		schedule = &b.throttles
	}
	if a.order != 0 {
		schedule.Cancel(env.Timers, a.due, a.order, &Timer{kind: kind, key: key})
	}
	if *a = (alarm{due: due}); due.IsZero() {
		return
	}
	timer := &Timer{kind: kind, key: key}
	if order := schedule.Push(env, env.Timers, due, timer); env.Stepwise() {
		a.order, timer.order = order, order
	}
}

// ring clears the alarm of a timer that has been popped, unless the lane waits for a later one.
func (l *Lane) ring(timer *Timer, now sat.Time) (rang bool) {
	a := l.alarm(timer.kind)
	if rang = a.order == timer.order && (a.order != 0 || !a.due.After(now)); rang {
		*a = alarm{}
	}
	return rang
}

// pause keeps a key out of the rotation until the given time, or until a message leaves, if that is not 0.
func (b *Backlog) pause(env *Env, key Key, until sat.Time, message uint64) {
	if lane := b.lane(env, key); until.After(lane.paused.due) {
		if b.setAlarm(env, key, lane, resume, until); env.Stepwise() {
			lane.pausedFor = message
		}
	}
}

// throttle is pause for a wait that may end sooner than foreseen.
func (b *Backlog) throttle(env *Env, h head, until sat.Time) {
	b.setAlarm(env, h.key, h.lane, unthrottle, until)
}

func (b *Backlog) unthrottle(env *Env, key Key) {
	lane := b.lane(env, key)
	b.setAlarm(env, key, lane, unthrottle, sat.Time{})
	b.settleLane(env, key, lane)
}

// dueSchedule returns a schedule whose first timer is due, or nil.
func (b *Backlog) dueSchedule(now sat.Time) *Schedule[Timer] {
	b.overdue = slices.DeleteFunc(b.overdue, func(s Schedule[Timer]) bool { return s.due.IsZero() })
	switch {
	case b.timers.due.DueBy(now):
		return &b.timers
	case b.throttles.due.DueBy(now):
		return &b.throttles
	case len(b.overdue) > 0:
		return &b.overdue[0]
	}
	return nil
}

// Advance does what has fallen due for as long as there are steps, and reports whether that was all.
func (q *Queue) Advance(env *Env) (done bool) {
	b := q.backlog
	b.endHoldups(env.Now)
	for s := b.dueSchedule(env.Now); s != nil; s = b.dueSchedule(env.Now) {
		if !env.Step() {
			return false
		}
		switch timer := s.Pop(env.Timers); {
		case timer == nil:
		case timer.kind == arrive:
			b.undelay(env, timer)
			q.putBack(env, timer.key, *timer.ref, sat.Time{})
		case timer.kind == expireOne:
			if h, ref := b.ringExpiry(env, timer); ref != nil {
				q.expire(env, h.key, b.remove(env, h, ref.Place))
			}
		case timer.kind == resume:
			lane := b.lane(env, timer.key)
			lane.ring(timer, env.Now)
			b.settleLane(env, timer.key, lane)
		case timer.kind == unthrottle:
			// One that a later wait has overtaken must do nothing, or it would breed another.
			id := LaneID{b.id, timer.key}
			if env.Lanes.Peek(id) != nil && (env.Lanes.Edit(id).ring(timer, env.Now) || s != &b.throttles) {
				b.unthrottle(env, timer.key)
			}
		default:
			q.expireHeads(env, timer)
		}
	}
	return true
}

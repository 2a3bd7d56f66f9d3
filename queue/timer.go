package queue

import (
	"math"
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
)

const never = math.MaxInt64

// Schedule is its owner's handle on one run of timers in a Timeline.
type Schedule[V any] struct {
	id uint64
	// due is when the first timer is due, or 0 if there is none.
	due int64
}

// Code lists the stored fields.
func (s *Schedule[V]) Code(c *codec.Coder) {
	codec.Int(c, &s.id)
	codec.Int(c, &s.due)
}

// Due is when the first timer is due, or 0.
func (s *Schedule[V]) Due() int64 { return s.due }

// DueBy reports whether a timer is due at the given time.
func (s *Schedule[V]) DueBy(now int64) bool { return s.due != 0 && s.due <= now }

// Push adds a timer. Those due at the same time keep their order.
func (s *Schedule[V]) Push(host Host, timeline Timeline[V], due int64, v *V) {
	if s.id == 0 {
		s.id = host.NewID()
	}
	s.due = Earliest(s.due, due)
	timeline.Push(s.id, due, host.NewID(), v)
}

// Pop takes the first timer.
func (s *Schedule[V]) Pop(timeline Timeline[V]) (v *V) {
	v, s.due = timeline.Pop(s.id, s.due)
	return v
}

// Timer is something that a backlog has to do later. Timers are never cancelled; one that
// has been overtaken finds nothing to do.
type Timer struct {
	kind timerKind
	key  Key
	ref  *Ref
}

type timerKind uint8

const (
	arrive timerKind = iota + 1
	resume
	unthrottle
	expireHeads
)

// Code lists the stored fields.
func (t *Timer) Code(c *codec.Coder) {
	codec.Enum(c, &t.kind, expireHeads)
	t.key.Code(c)
	codec.Optional(c, &t.ref)
}

// delay keeps a message out of its lane until the given time.
func (b *Backlog) delay(env *Env, key Key, ref Ref, until int64) {
	b.delayed++
	b.bytes += ref.Size
	b.timers.Push(env, env.Timers, until, &Timer{kind: arrive, key: key, ref: &ref})
}

// pause keeps a key out of the rotation until the given time.
func (b *Backlog) pause(env *Env, key Key, until int64) {
	if lane := b.lane(env, key); until > lane.pausedUntil {
		lane.pausedUntil = until
		b.timers.Push(env, env.Timers, until, &Timer{kind: resume, key: key})
	}
}

// throttle is pause for a wait that may end sooner than foreseen.
func (b *Backlog) throttle(env *Env, h head, until int64) {
	h.lane.throttledUntil = until
	b.throttles.Push(env, env.Timers, until, &Timer{kind: unthrottle, key: h.key})
}

func (b *Backlog) unthrottle(env *Env, key Key) {
	lane := b.lane(env, key)
	lane.throttledUntil = 0
	b.settleLane(env, key, lane)
}

// dueSchedule returns a schedule whose first timer is due, or nil.
func (b *Backlog) dueSchedule(now int64) *Schedule[Timer] {
	b.overdue = slices.DeleteFunc(b.overdue, func(s Schedule[Timer]) bool { return s.due == 0 })
	switch {
	case b.timers.DueBy(now):
		return &b.timers
	case b.throttles.DueBy(now):
		return &b.throttles
	case len(b.overdue) > 0:
		return &b.overdue[0]
	}
	return nil
}

// runTimers does what has fallen due, for as long as there are steps.
func (q *Queue) runTimers(env *Env) {
	b := q.backlog
	for s := b.dueSchedule(env.Now); s != nil && env.step(); s = b.dueSchedule(env.Now) {
		switch timer := s.Pop(env.Timers); timer.kind {
		case arrive:
			b.delayed--
			b.bytes -= timer.ref.Size
			q.Add(env, timer.key, *timer.ref, 0)
		case resume:
			lane := b.lane(env, timer.key)
			if lane.pausedUntil <= env.Now {
				lane.pausedUntil = 0
			}
			b.settleLane(env, timer.key, lane)
		case unthrottle:
			// One that a later wait has overtaken must do nothing, or it would breed another.
			lane := env.Lanes.Peek(LaneID{b.id, timer.key})
			if lane != nil && (s != &b.throttles || lane.throttledUntil <= env.Now) {
				b.unthrottle(env, timer.key)
			}
		case expireHeads:
			q.expireHeads(env, timer.key)
		}
	}
}

// expireHeads looks only at heads. An expired message behind one that lives on is dealt
// with when it gets to the head; it is never delivered.
func (q *Queue) expireHeads(env *Env, key Key) {
	lane := q.backlog.lane(env, key)
	if lane.expiryAt <= env.Now {
		lane.expiryAt = 0
	}
	var gone []Ref
	var emptied []uint8
	for i := range lane.fifos {
		for f := &lane.fifos[i]; !f.refs.empty() && f.refs.head().expired(env.Now) && env.step(); {
			gone = append(gone, q.backlog.pop(env, f))
			if f.refs.empty() {
				emptied = append(emptied, f.priority)
			}
		}
	}
	q.backlog.watchLane(env, key, lane)
	for _, priority := range emptied {
		q.backlog.tidy(env, priority, lane.parkedWith)
	}
	for _, ref := range gone {
		q.expire(env, key, ref)
	}
}

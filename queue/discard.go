package queue

import "github.com/sluicemq/sluice/internal/sat"

// ID tells backlogs apart.
func (b *Backlog) ID() uint64 { return b.id }

// Discard frees a purged backlog's messages for as long as there are steps, and reports
// whether nothing is left of it.
func (b *Backlog) Discard(env *Env) (done bool) {
	b.endHoldups(sat.Never)
	for {
		if schedule := b.dueSchedule(sat.Never); schedule != nil {
			if !env.Step() {
				return false
			}
			b.discardTimer(env, schedule.Pop(env.Timers))
			continue
		}
		h, ok := b.next(env, func(Key) bool { return false })
		switch {
		case ok:
			env.Free(b.take(env, h))
		case len(b.parkings) > 0 && env.Step():
			b.unpark(env, b.parkings[0].owner, false)
		case b.letOut(env):
		case env.Steps < 0 || b.dueSchedule(sat.Never) != nil:
			return false
		case b.ready == 0 || !env.Stepwise():
			return true
		default: // the rest is in lanes that were busy or paused, which no rotation leads to
			if next, more := b.wakeLanes(env, b.unwoken); more {
				b.unwoken = next
			} else if b.unwoken = ""; b.idle() && b.dueSchedule(sat.Never) == nil {
				return true
			}
		}
	}
}

// discardTimer ends every wait of the timer's lane, so that the rotation reaches it.
func (b *Backlog) discardTimer(env *Env, timer *Timer) {
	switch {
	case timer == nil:
		return
	case timer.kind == arrive:
		if env.Free(*timer.ref); timer.order != 0 {
			b.unlocate(env, timer)
		}
		return
	case timer.kind == expireOne:
		b.ringExpiry(env, timer)
		return
	}
	lane := b.lane(env, timer.key)
	lane.ring(timer, sat.Never)
	for _, kind := range [...]timerKind{resume, unthrottle, expireHeads} {
		b.setAlarm(env, timer.key, lane, kind, sat.Time{})
	}
	for _, f := range lane.fifos {
		for !f.refs.empty() && !f.refs.head().Expires.IsZero() && env.Step() {
			env.Free(b.pop(env, head{timer.key, lane, f}))
		}
	}
	b.settleLane(env, timer.key, lane)
}

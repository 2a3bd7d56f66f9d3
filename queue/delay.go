package queue

import (
	"github.com/sluicemq/sluice/internal/sat"
)

// delay keeps a message out of its lane until the given time, or until it expires if that is sooner.
func (b *Backlog) delay(env *Env, key Key, ref Ref, until sat.Time) Held {
	if env.Stepwise() && ref.Untried() {
		ref.Due = until
	}
	b.delayed++
	b.bytes.Add(ref.Size)
	timer, due := &Timer{kind: arrive, key: key, ref: &ref}, until
	if ref.Expires.DueBy(until) && env.Stepwise() {
		due, timer.until = ref.Expires, until
	}
	order := b.timers.Push(env, env.Timers, due, timer)
	if env.tracks(ref.ID) {
		timer.order = order
		b.located++
		env.Locators.Insert(b.delayLocator(timer), &Locator{time: due})
		b.countDelayed(env, key, 1, ref.Size)
	}
	return timer.held(due, order)
}

// undelay follows the end of a delayed message's timer.
func (b *Backlog) undelay(env *Env, timer *Timer) {
	b.delayed--
	if b.bytes.Sub(timer.ref.Size); timer.order != 0 {
		b.unlocate(env, timer)
	}
}

func (b *Backlog) unlocate(env *Env, timer *Timer) {
	b.located--
	env.Locators.Discard(b.delayLocator(timer), new(Locator))
	b.countDelayed(env, timer.key, -1, timer.ref.Size.Negated())
}

func (b *Backlog) countDelayed(env *Env, key Key, messages int64, bytes sat.Size) {
	if key != "" {
		lane := b.lane(env, key)
		lane.delayed += messages
		lane.bytes.Add(bytes)
		b.watchLane(env, key, lane)
	}
}

// held is the message of a timer that has this due time and order.
func (t *Timer) held(due sat.Time, order uint64) Held {
	return Held{Key: t.key, Ref: *t.ref, State: Delayed, Due: sat.Latest(due, t.until), time: due, order: order}
}

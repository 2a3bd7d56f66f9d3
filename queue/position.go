package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// State is where in its queue a message is.
type State string

// The states, in the order of a Walk.
const (
	Ready   State = "ready"
	Delayed State = "delayed"
	Unacked State = "unacked"
	Acked   State = "acked"
)

// States lists them all.
func States() []State { return append(LiveStates(), Acked) }

// LiveStates lists those of the messages that a queue holds, which leaves out its history.
func LiveStates() []State { return []State{Ready, Delayed, Unacked} }

// Held is a message as an onlooker sees it.
type Held struct {
	Key   Key
	Ref   Ref
	State State
	// Due is when a delayed message will be ready.
	Due sat.Time
	// Since is when it was leased or acked, and Client says by whom.
	Since  sat.Time
	Client string

	time   sat.Time
	holder ConsumerID
	order  uint64
}

// AckedAfter reports whether it was acked later than a number from NewID was given out.
func (h *Held) AckedAfter(id uint64) bool { return h.State == Acked && h.order > id }

// Position is where a message lies, for as long as it does not move.
type Position struct {
	State State
	Key   Key
	ID    uint64

	priority uint8
	// time is that of a delayed or an acked message in its schedule.
	time   sat.Time
	holder ConsumerID
	// order is a place, an order in a schedule, or a lease's tag.
	order uint64
}

// Code lists the logged fields.
func (p *Position) Code(c *codec.Coder) {
	codec.String(c, &p.State)
	p.Key.Code(c)
	codec.Int(c, &p.ID)
	codec.Int(c, &p.priority)
	p.time.Code(c)
	p.holder.Code(c)
	codec.Int(c, &p.order)
}

// Position returns it.
func (h *Held) Position() Position {
	p := Position{h.State, h.Key, h.Ref.ID, h.Ref.Priority, h.time, h.holder, h.order}
	if h.State == Ready {
		p.order = h.Ref.Place
	}
	return p
}

// Remove takes out a ready, delayed or acked message, if it is still at its position and may agrees.
// The caller then has a live reference to dispose of.
func (q *Queue) Remove(env *Env, p *Position, may func(*Held) bool) (held Held, removed bool) {
	env.Spend(seekSteps)
	switch b := q.backlog; p.State {
	case Ready:
		if h, ref := b.locate(env, Spot{p.Key, p.priority, p.order}); ref != nil && ref.ID == p.ID {
			held = Held{Key: p.Key, Ref: *ref, State: Ready}
			if removed = may(&held); removed {
				held.Ref = b.remove(env, h, p.order)
			}
		}
	case Delayed:
		if timer := env.Timers.Get(b.timers.id, p.time, p.order); timer != nil && timer.kind == arrive && timer.ref.ID == p.ID {
			held = timer.held(p.time, p.order)
			if removed = may(&held); removed {
				b.timers.Cancel(env.Timers, p.time, p.order, timer)
				b.undelay(env, timer)
			}
		}
	case Acked:
		if a := env.Acks.Get(q.History.acks.id, p.time, p.order); a != nil && a.ref.ID == p.ID {
			held = a.held(p.time)
			if removed = may(&held); removed {
				q.History.acks.Cancel(env.Acks, p.time, p.order, a)
				q.History.uncount(env, a)
				env.Revive(a.ref)
			}
		}
	case Unacked:
	}
	return held, removed
}

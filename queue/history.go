package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// Ack is a finished message that its queue keeps. The time of the ack is its time in the schedule.
type Ack struct {
	key   Key
	ref   Ref
	by    string
	order uint64
}

// Code lists the stored fields.
func (a *Ack) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	a.key.Code(c)
	a.ref.Code(c)
	codec.String(c, &a.by)
	codec.Int(c, &a.order)
}

func (a *Ack) held(at sat.Time) Held {
	return Held{Key: a.key, Ref: a.ref, State: Acked, Since: at, Client: a.by, time: at, order: a.order}
}

// History is the messages that a queue keeps after their acks, the oldest first.
type History struct {
	acks     Schedule[Ack]
	messages int64
	bytes    sat.Size
}

// Code lists the stored fields.
func (h *History) Code(c *codec.Coder) {
	h.acks.Code(c)
	codec.Int(c, &h.messages)
	h.bytes.Code(c)
}

// Len counts the messages.
func (h *History) Len() int64 { return h.messages }

// Oldest is the time of the first ack, if there is one.
func (h *History) Oldest() sat.Time { return h.acks.due }

func (h *History) locator(a *Ack) LocatorID { return LocatorID{h.acks.id, a.key, a.ref.ID, a.order} }

func (h *History) add(env *Env, a *Ack) {
	env.Keep(a.ref)
	a.order = h.acks.Push(env, env.Acks, env.Now, a)
	env.AckLocators.Insert(h.locator(a), &Locator{time: env.Now})
	h.messages++
	h.bytes.Add(a.ref.Size)
}

func (h *History) uncount(env *Env, a *Ack) {
	env.AckLocators.Discard(h.locator(a), new(Locator))
	h.messages--
	h.bytes.Sub(a.ref.Size)
}

// DropOldest frees one message. There must be one.
func (h *History) DropOldest(env *Env) {
	a := h.acks.Pop(env.Acks)
	h.uncount(env, a)
	env.Forget(a.ref)
}

// Discard frees messages for as long as there are steps, and reports whether none is left.
func (h *History) Discard(env *Env) (done bool) {
	for h.messages > 0 && env.Step() {
		h.DropOldest(env)
	}
	return h.messages == 0
}

// finish deals with an acked message. Each that is kept pays for one to leave, so that the history
// shrinks as fast as it can grow.
func (q *Queue) finish(env *Env, key Key, ref Ref, by string) {
	if q.Counts.Acked++; q.policy.KeepAcked == 0 || q.Kind == Subscriber {
		env.Free(ref)
		return
	}
	a := &Ack{key: key, ref: ref, by: by}
	if q.History.add(env, a); q.Watchers > 0 {
		env.Report(q, a.held(env.Now))
	}
	if env.Crowded() || q.historyEnd().DueBy(env.Now) {
		q.History.DropOldest(env)
	}
}

// historyEnd is when the oldest of the history is to go, if there is any: at once if that has room that
// the queue's cap keeps for live messages.
func (q *Queue) historyEnd() sat.Time {
	oldest := q.History.Oldest()
	if limit, _ := q.policy.Cap(); oldest.IsZero() || limit > 0 && q.Bytes().Plus(q.History.bytes).Exceeds(limit) {
		return oldest
	}
	return oldest.Add(q.policy.KeepAcked)
}

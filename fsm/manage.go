package fsm

import (
	"slices"

	"github.com/sluicemq/sluice/fsm/route"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// Action is something that an operator does to a queue.
type Action uint8

// The actions.
const (
	Pause Action = iota + 1
	Resume
	Purge
	Delete
	// Redrive looks at no more than Limit messages, and perhaps fewer; its node repeats it. From the level
	// Stepwise an Operation does that.
	Redrive
)

// Manage acts on one queue.
type Manage struct {
	Queue  destination.Name
	Action Action
	Limit  int64
	// Key narrows Pause or Resume to one key.
	Key queue.Key
	// IfUnused refuses it while the queue has a consumer or, for an archive, its topic a subscription. The queue need not exist.
	IfUnused bool
}

func (*Manage) kind() kind { return kindManage }

// Code lists the logged fields.
func (cmd *Manage) Code(c *codec.Coder) {
	codec.String(c, &cmd.Queue)
	codec.Enum(c, &cmd.Action, Redrive)
	codec.Int(c, &cmd.Limit)
	codec.Added(c, codec.Stepwise, &cmd.Key, codec.String)
	codec.Added(c, codec.Stepwise, &cmd.IfUnused, codec.Bool)
}

func (cmd *Manage) apply(m *Machine, from Address) {
	q := m.queues.edit(cmd.Queue)
	switch {
	case cmd.IfUnused && m.inUse(cmd.Queue):
		m.effects.reply(from, refusal.New(refusal.InUse, "%q has consumers or subscriptions; close or unsubscribe them first", cmd.Queue.Source()))
		return
	case q == nil && cmd.IfUnused:
		m.effects.reply(from, nil)
		return
	case q == nil:
		m.effects.reply(from, NoQueue(cmd.Queue))
		return
	}
	answer := Answer{To: from}
	switch cmd.Action {
	case Pause, Resume:
		answer.Refusal = cmd.pause(m, q)
	case Purge:
		m.messages.noteQueuePurged(q)
		answer.Forgotten = q.History.Len()
		answer.Moved = m.queues.purge(q, true)
		answer.Held = q.View(m.env).Stats().Unacked
	case Delete:
		m.messages.noteQueuePurged(q)
		if stats := q.View(m.env).Expecting(m.feeds.endFor(q.Name)).Stats(); m.env.Stepwise() { // the digest sums Moved
			answer.Moved, answer.Forgotten = stats.Held(), stats.Kept
		}
		m.queues.delete(q, true)
	case Redrive:
		m.allow(max(m.room.settles, itemSteps/2))
		spent := m.env.Spent
		answer.Seen, answer.Moved = q.Redrive(m.env, cmd.Limit)
		m.room.settles -= m.env.Spent - spent
	}
	m.effects.answer(answer)
}

func (m *Machine) inUse(name destination.Name) bool {
	if topic := name.Source(); name.IsArchive() {
		audiences := m.routes.To(destination.Destination{Name: topic, Topic: true}).Audiences
		return slices.ContainsFunc(audiences, func(a *route.Audience) bool { return a.Source != topic.VirtualSource() })
	}
	q := m.queues.peek(name)
	return q != nil && q.View(m.env).Stats().Consumers > 0
}

func (cmd *Manage) pause(m *Machine, q *queue.Queue) *refusal.Error {
	switch paused := cmd.Action == Pause; {
	case cmd.Key == "":
		q.Paused = paused
		q.Interruptions++
	case !q.PauseKey(m.env, cmd.Key, paused):
		return refusal.New(refusal.TooLarge, "queue %q has its limit of %d paused keys; resume some, or pause the whole queue", q.Name, queue.MaxPausedKeys)
	}
	return nil
}

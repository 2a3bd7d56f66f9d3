package fsm

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
)

// Action is something that an operator does to a queue.
type Action uint8

// The actions.
const (
	Pause Action = iota + 1
	Resume
	Purge
	Delete
	// Redrive looks at no more than Limit messages, and perhaps fewer; its node repeats it.
	Redrive
)

// Manage acts on one queue.
type Manage struct {
	Queue  destination.Name
	Action Action
	Limit  int64
}

func (*Manage) kind() kind { return kindManage }

// Code lists the logged fields.
func (cmd *Manage) Code(c *codec.Coder) {
	codec.String(c, &cmd.Queue)
	codec.Enum(c, &cmd.Action, Redrive)
	codec.Int(c, &cmd.Limit)
}

func (cmd *Manage) apply(m *Machine, from Address) {
	q := m.queues.edit(cmd.Queue)
	if q == nil {
		m.effects.reply(from, NoQueue(cmd.Queue))
		return
	}
	answer := Answer{To: from}
	switch cmd.Action {
	case Pause, Resume:
		q.Paused = cmd.Action == Pause
		q.Interruptions++
	case Purge:
		answer.Moved = m.queues.purge(q, true)
	case Delete:
		m.queues.delete(q, true)
	case Redrive:
		m.allow(max(m.room.settles, itemSteps/2))
		spent := m.env.Spent
		answer.Seen, answer.Moved = q.Redrive(m.env, cmd.Limit)
		m.room.settles -= m.env.Spent - spent
	}
	m.effects.answer(answer)
}

package fsm

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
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
	Queue  string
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
	q := m.editQueue(cmd.Queue)
	if q == nil {
		m.reply(from, NoQueue(cmd.Queue))
		return
	}
	answer := Answer{To: from}
	switch cmd.Action {
	case Pause, Resume:
		q.Paused = cmd.Action == Pause
		q.Interruptions++
	case Purge:
		answer.Moved = q.Ready() + q.Delayed()
		m.purge(q)
	case Delete:
		m.deleteQueue(q)
	case Redrive:
		m.env.Steps = stepsPerPhase
		answer.Seen, answer.Moved = q.Redrive(&m.env, cmd.Limit)
	}
	m.answer(answer)
}

// ReportDisk is a node's word on its own disk.
type ReportDisk struct {
	Node string
	// Low stops all publishing until this incarnation says otherwise or ends. Every node
	// stores every message, so one full disk is the whole cluster's concern.
	Low bool
	// Store and Temp, if not 0, are default limits that suit this disk.
	Store, Temp int64
}

func (*ReportDisk) kind() kind { return kindReportDisk }

// Code lists the logged fields.
func (r *ReportDisk) Code(c *codec.Coder) {
	codec.String(c, &r.Node)
	codec.Bool(c, &r.Low)
	codec.Int(c, &r.Store)
	codec.Int(c, &r.Temp)
}

func (r *ReportDisk) apply(m *Machine, from Address) {
	root := m.root
	root.lowDisks = slices.DeleteFunc(root.lowDisks, func(d lowDisk) bool { return d.owner == from.Owner })
	if r.Low {
		root.lowDisks = append(root.lowDisks, lowDisk{from.Owner, r.Node})
	}
	if r.Store > 0 && (root.defaultStore == 0 || r.Store < root.defaultStore) {
		root.defaultStore, root.defaultTemp = r.Store, r.Temp
	}
	m.reply(from, nil)
}

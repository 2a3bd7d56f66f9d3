package fsm

import (
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/queue"
)

// endIncarnation frees all that a node's clients held. No message is blamed for that.
func (m *Machine) endIncarnation(owner uint64) {
	m.root.usage.EndIncarnation(owner)
	end := &nodeEnd{owner: owner}
	end.resume(m, nil)
	m.jobs.start(end)
	m.effects.Work.items++
}

// nodeEnd is that work. Meanwhile the node's waiters are granted nothing, and its names are free.
type nodeEnd struct {
	owner   uint64
	callers account.Ending
	// callersDone says that only the names are left.
	callersDone bool
}

func (*nodeEnd) jobKind() jobKind { return kindNodeEnd }

func (e *nodeEnd) Code(c *codec.Coder) {
	codec.Int(c, &e.owner)
	e.callers.Code(c)
	codec.Bool(c, &e.callersDone)
}

func (e *nodeEnd) resume(m *Machine, _ *job) {
	if m.ephemerals.ending[sessions{owner: e.owner, all: true}]++; !e.callersDone {
		m.accounts.Callers.BeginEnding(e.owner)
	}
}

func (e *nodeEnd) run(m *Machine) bool {
	first := queue.ConsumerID{Owner: e.owner}
	for c := m.queues.consumers.From(first); c != nil && c.ID.Owner == e.owner; c = m.queues.consumers.From(first) {
		if !m.env.Step() {
			return false
		}
		m.queues.detach(c, blameless)
	}
	e.callersDone = e.callersDone || m.accounts.Callers.End(e.owner, &e.callers)
	return e.callersDone && m.ephemerals.end(m.env, sessions{owner: e.owner, all: true})
}

// endSession gives up all of a session's names.
func (m *Machine) endSession(session SessionID) {
	end := &sessionEnd{session}
	end.resume(m, nil)
	m.jobs.start(end)
}

// sessionEnd is that work. Meanwhile the names are free.
type sessionEnd struct{ SessionID }

func (*sessionEnd) jobKind() jobKind { return kindSessionEnd }

func (e *sessionEnd) Code(c *codec.Coder) {
	codec.Int(c, &e.Owner)
	codec.Int(c, &e.Number)
}

func (e *sessionEnd) resume(m *Machine, _ *job) { m.ephemerals.ending[only(e.SessionID)]++ }

func (e *sessionEnd) run(m *Machine) bool { return m.ephemerals.end(m.env, only(e.SessionID)) }

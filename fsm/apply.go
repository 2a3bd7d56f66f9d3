package fsm

import (
	"fmt"

	"github.com/sluicemq/sluice/queue"
)

const (
	// stepsPerPhase bounds what one entry does about timers, about dispatch, about purges and
	// about chores. Whatever is left falls due at once, so the leader proposes another entry.
	stepsPerPhase = 16384
	// refWeight is the memory of a reference that no command's own size accounts for.
	refWeight = 96
)

// Entry is one step of the log.
type Entry struct {
	Position
	// Ended lists the node incarnations that end before the batches apply.
	Ended   []uint64
	Batches []Batch
	// SkipIDs, if not 0, is the least id to give out from now on.
	SkipIDs uint64
}

// Batch is a run of encoded commands from one node incarnation, their owner. The machine
// keeps parts of them, so they must never be altered.
type Batch struct {
	Owner    uint64
	Commands [][]byte
}

// Apply runs one entry. The effects are good until the next call. After an error the
// machine must not be used again.
func (m *Machine) Apply(entry Entry) (*Effects, error) {
	defer m.store.MemoryOnly(m.store.MemoryOnly(false))
	if entry.SkipIDs != 0 {
		if err := m.store.WriteBack(); err != nil {
			return nil, err
		}
		m.messages.bodies.SkipTo(entry.SkipIDs)
		m.root.lastID = max(m.root.lastID, entry.SkipIDs)
	}
	m.effects.reset()
	m.root.Position = entry.Position
	m.runChores()
	m.queues.advance(entry.Time)
	for _, owner := range entry.Ended {
		m.endIncarnation(owner)
	}
	m.accounts.Callers.ServeDue() // only now, or a waiter that has ended would spend tokens
	for _, batch := range entry.Batches {
		for _, data := range batch.Commands {
			m.store.Retain(len(data))
			if err := m.run(batch.Owner, data); err != nil {
				return nil, fmt.Errorf("log entry %d: %w", entry.Index, err)
			}
		}
	}
	m.frequent = frequent{} // they would pin the entry

	// What the commands have made available goes to callers first, and then to consumers.
	m.queues.discardPurged()
	m.queues.wakeWaitingFor(m.accounts.Callers.ServeReturned())
	m.queues.dispatch(&m.digest)

	m.root.nextMessage = m.messages.bodies.NextID()
	m.roots.Put(struct{}{}, m.root)
	m.sealDigest()
	return &m.effects, nil
}

// NextDue is the log time at which the machine next has work of its own, or 0.
func (m *Machine) NextDue() int64 {
	if m.root.purging > 0 {
		return m.root.Time
	}
	return queue.Earliest(m.root.chores.Due(), queue.Earliest(m.queues.due.Next(), m.accounts.Callers.NextDue()))
}

// endIncarnation frees all that a node's clients held. No message is blamed for that.
func (m *Machine) endIncarnation(owner uint64) {
	m.queues.endIncarnation(owner)
	m.accounts.Callers.EndIncarnation(owner)
	m.ephemerals.endIncarnation(owner)
	m.root.usage.EndIncarnation(owner)
}

package fsm

import (
	"fmt"

	"github.com/sluicemq/sluice/internal/sat"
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
	m.env.Now = m.root.now()
	m.caps.forget()

	m.allow(choreSteps)
	m.runChores()
	m.allow(timerSteps)
	m.queues.advance()
	for _, owner := range entry.Ended {
		m.endIncarnation(owner)
	}
	m.allow(waiterSteps)
	m.accounts.Callers.ServeDue() // only now, or a waiter that has ended would spend tokens

	if err := m.runCommands(entry); err != nil {
		return nil, err
	}
	m.allow(upkeepSteps)
	m.upkeep.run()
	m.jobs.takeTurns()
	if !m.env.Stepwise() {
		m.allow(0)
		m.queues.discardPurged()
	}

	// What all that has made available goes to callers first, and then to consumers.
	m.allow(waiterSteps)
	m.queues.wakeWaitingFor(m.accounts.Callers.ServeReturned())
	m.allow(dispatchSteps)
	m.queues.dispatch(&m.digest)
	m.accounts.Callers.ServeReturned() // what consumers in arrears gave back; the list must not outlast the entry
	m.jobs.storeFresh()

	m.caps.forget()
	m.store.WeighChanges()
	m.root.nextMessage = m.messages.bodies.NextID()
	m.roots.Put(struct{}{}, m.root)
	m.sealDigest()
	m.closeWork()
	return &m.effects, nil
}

func (m *Machine) runCommands(entry Entry) error {
	m.room = room{settles: settleSteps, feeds: feedPushes}
	for _, batch := range entry.Batches {
		m.effects.Work.items += len(batch.Commands)
		for _, data := range batch.Commands {
			m.store.Retain(len(data))
			if err := m.run(batch.Owner, data); err != nil {
				return fmt.Errorf("log entry %d: %w", entry.Index, err)
			}
		}
	}
	m.frequent = frequent{} // they would pin the entry
	return nil
}

// NextDue is the log time at which the machine next has work of its own, or 0.
func (m *Machine) NextDue() int64 {
	if m.root.purging > 0 || m.jobs.stored.Len() > 0 {
		return m.root.Time
	}
	due := sat.Earliest(m.root.chores.Due(), sat.Earliest(m.queues.nextDue(), m.accounts.Callers.NextDue()))
	if due = sat.Earliest(due, m.upkeep.nextDue()); due == sat.Never {
		return 0
	}
	return due.Nanos()
}

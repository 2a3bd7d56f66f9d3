package fsm

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/sluicemq/sluice/queue"
)

const (
	// stepsPerPhase bounds what one entry does about timers, about dispatch, about purges and
	// about chores. Whatever is left falls due at once, so the leader proposes another entry.
	stepsPerPhase = 16384
	// writeBackBytes bounds the write-back set.
	writeBackBytes = 12 << 20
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
	if entry.SkipIDs != 0 {
		if err := m.WriteBack(); err != nil {
			return nil, err
		}
		m.bodies.SkipTo(entry.SkipIDs)
		m.root.lastID = max(m.root.lastID, entry.SkipIDs)
	}
	m.effects.reset()
	m.root.Position = entry.Position
	m.env.Now = entry.Time
	m.advance()
	for _, owner := range entry.Ended {
		m.endIncarnation(owner)
	}
	m.serveDueLines() // only now, or a waiter that has ended would spend tokens
	for _, batch := range entry.Batches {
		for _, data := range batch.Commands {
			m.store.Retain(len(data))
			if err := m.run(batch.Owner, data); err != nil {
				return nil, fmt.Errorf("log entry %d: %w", entry.Index, err)
			}
		}
	}
	m.frequent = frequent{} // they would pin the entry
	m.finish()
	m.root.nextMessage = m.bodies.NextID()
	m.roots.Put(struct{}{}, m.root)
	m.sealDigest()
	return &m.effects, nil
}

// advance runs the chores and queue timers that have fallen due since the last entry.
func (m *Machine) advance() {
	m.env.Steps = stepsPerPhase
	m.runChores()
	m.env.Steps = stepsPerPhase
	for _, id := range slices.Collect(m.queueAgenda.dueBy(m.env.Now)) {
		m.editQueue(id.Name).Advance(&m.env)
	}
	m.env.Steps = stepsPerPhase
}

func (m *Machine) serveDueLines() {
	for _, id := range slices.Collect(m.lineAgenda.dueBy(m.env.Now)) {
		m.serveLine(id)
	}
}

// finish hands out whatever the entry's commands have made available.
func (m *Machine) finish() {
	m.env.Steps = stepsPerPhase
	m.discardPurged()
	m.offerReturnedPermits()
	m.env.Steps = stepsPerPhase
	// Dispatch touches further queues when it dead-letters an expired message.
	for len(m.touched) > 0 {
		// Queues may share a quota, so the one that was served longest ago goes first.
		round := slices.SortedFunc(maps.Values(m.touched), func(a, b *queue.Queue) int {
			return cmp.Or(cmp.Compare(a.ServedAt, b.ServedAt), cmp.Compare(a.Name, b.Name))
		})
		clear(m.touched)
		for _, q := range round {
			q.Dispatch(&m.env)
			m.digest.addQueue(q)
			m.queueAgenda.set(CounterID{Name: q.Name}, q.NextDue())
		}
	}
}

// NextDue is the log time at which the machine next has work of its own, or 0.
func (m *Machine) NextDue() int64 {
	if m.root.purging > 0 {
		return m.env.Now
	}
	return queue.Earliest(m.root.chores.Due(), queue.Earliest(m.queueAgenda.next(), m.lineAgenda.next()))
}

// endIncarnation frees all that a node's clients held. No message is blamed for that.
func (m *Machine) endIncarnation(owner uint64) {
	for _, c := range m.consumers.Select(func(c *queue.Consumer) bool { return c.ID.Owner == owner }) {
		m.detach(c, false, math.MaxUint64)
	}
	for _, l := range m.lines.Select(everything) {
		m.dismiss(l.id, func(w *waiter) bool { return w.from.Owner == owner })
	}
	for _, p := range m.permits.Select(func(p *permit) bool { return p.owner == owner }) {
		m.release(p, abandoned)
	}
	m.evictAll(owner)
	m.root.turns = slices.DeleteFunc(m.root.turns, func(t turn) bool { return t.owner == owner })
	m.root.lowDisks = slices.DeleteFunc(m.root.lowDisks, func(d lowDisk) bool { return d.owner == owner })
}

// Applied is the last entry that the state reflects.
func (m *Machine) Applied() Position { return m.root.Position }

// WriteBack hands every change to the disk.
func (m *Machine) WriteBack() error { return m.store.WriteBack() }

// WriteBackIfFull does so only if the changes have outgrown their share of memory.
func (m *Machine) WriteBackIfFull() error {
	if m.store.Weight() < writeBackBytes {
		return nil
	}
	return m.WriteBack()
}

// Hash digests the whole state. Replicas at the same index agree on it.
func (m *Machine) Hash() (string, error) { return m.store.Hash() }

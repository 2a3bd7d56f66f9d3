package replica

import (
	"errors"
	"iter"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/fsm"
)

// stateMachine is the replica as the cluster sees it.
type stateMachine struct{ r *Replica }

func (m stateMachine) Applied() group.Position {
	m.r.Lock()
	defer m.r.Unlock()
	return group.Position(m.r.State().Applied())
}

func (m stateMachine) NextDue() int64 {
	m.r.mu.Lock()
	defer m.r.mu.Unlock()
	return m.r.machine.NextDue()
}

func entryOf(committed group.Entry) fsm.Entry {
	entry := fsm.Entry{Position: fsm.Position(committed.Position), SkipIDs: committed.SkipIDs, Batches: make([]fsm.Batch, len(committed.Batches))}
	for _, ended := range committed.Ended {
		entry.Ended = append(entry.Ended, uint64(ended))
	}
	for i, batch := range committed.Batches {
		entry.Batches[i] = fsm.Batch{Owner: uint64(batch.From), Commands: batch.Commands}
	}
	return entry
}

func (m stateMachine) Apply(committed group.Entry) (digest uint32, err error) {
	r, entry := m.r, entryOf(committed)
	r.writer <- struct{}{}
	defer func() { <-r.writer }()
	if entry.SkipIDs != 0 { // or Apply would write back, under the lock
		if err := r.writeBack(); err != nil {
			return 0, err
		}
	}
	digest, full, err := m.apply(entry)
	if full {
		err = r.writeBack()
	}
	return digest, err
}

func (m stateMachine) apply(entry fsm.Entry) (digest uint32, full bool, err error) {
	r := m.r
	r.mu.Lock()
	defer r.mu.Unlock()
	began := time.Now()
	r.machine.Witness(r.witnessed)
	effects, err := applyOrCatch(r.machine, entry)
	if err != nil {
		r.closed = true // so that half an entry is never written back
		if panicked, ok := errors.AsType[*cluster.PanicError](err); ok {
			r.halt(lastWords(panicked, entry, r.files.dir)) // under the lock, so that nobody reads it either
		}
		return 0, false, err
	}
	r.proposals.applied(entry, time.Since(began))
	r.now = r.group.Now()
	r.perform(effects)
	return r.machine.Digest(), r.machine.Store().Full(), nil
}

func (r *Replica) perform(effects *fsm.Effects) {
	for _, h := range r.hooks {
		if h.BeforeAnswers != nil {
			h.BeforeAnswers(effects)
		}
	}
	r.proposals.answer(effects.Answers)
	for _, h := range r.hooks {
		if h.AfterAnswers != nil {
			h.AfterAnswers(effects)
		}
	}
}

func (m stateMachine) WriteBack() error { return m.r.writeBackBetweenEntries() }

func (r *Replica) writeBackBetweenEntries() error {
	r.writer <- struct{}{}
	defer func() { <-r.writer }()
	return r.writeBack()
}

// writeBack is for the holder of the writer's token.
func (r *Replica) writeBack() error {
	if r.closed {
		return errStopped
	}
	r.mu.Lock()
	changes := r.machine.Store().BeginWriteBack()
	r.mu.Unlock()
	if err := changes.Commit(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	changes.End()
	return nil
}

func (m stateMachine) Checkpoint(dir string) (uint64, error) { return m.r.files.checkpoint(dir) }

func (m stateMachine) Scrub(verify func(path string) error) iter.Seq[error] {
	return m.r.files.scrub(verify)
}

// Restore leaves the replica closed if it fails. The node then stops.
func (m stateMachine) Restore(dir string) error {
	r := m.r
	r.writer <- struct{}{}
	defer func() { <-r.writer }()
	r.Lock()
	r.restoring.Store(true)
	r.Unlock()

	machine, err := r.files.restore(dir)

	r.Lock()
	defer r.Unlock()
	r.restoring.Store(false)
	if r.closed = err != nil; err == nil {
		r.machine = machine
		r.perform(&fsm.Effects{UsersChanged: true, PolicyChanged: true})
	}
	return err
}

func (m stateMachine) Began(incarnation group.Incarnation) {
	r := m.r
	level, founder := r.group.Level(), r.group.Founder()
	r.space.update(func() {
		r.proposals.owner.Store(uint64(incarnation))
		r.space.begin(founder)
		r.raiseLevel(level)
	})
}

func (m stateMachine) Lost() {
	m.r.Lock()
	defer m.r.Unlock()
	m.r.lose()
}

// lose drops all that belonged to an incarnation that is over.
func (r *Replica) lose() {
	r.proposals.owner.Store(0)
	for _, h := range r.hooks {
		if h.Lost != nil {
			h.Lost()
		}
	}
	r.proposals.abandon()
}

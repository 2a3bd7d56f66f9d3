package broker

import (
	"errors"
	"maps"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/refusal"
)

// replica is the broker as the cluster sees it: the state machine, and the way from its
// effects to this node's sessions.
type replica struct{ *Broker }

func (r replica) Applied() cluster.Position {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cluster.Position(r.machine.Applied())
}

func (r replica) Apply(committed cluster.Entry) (digest uint32, err error) {
	entry := fsm.Entry{Position: fsm.Position(committed.Position), SkipIDs: committed.SkipIDs, Batches: make([]fsm.Batch, len(committed.Batches))}
	for _, ended := range committed.Ended {
		entry.Ended = append(entry.Ended, uint64(ended))
	}
	for i, batch := range committed.Batches {
		entry.Batches[i] = fsm.Batch{Owner: uint64(batch.From), Commands: batch.Commands}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	effects, err := r.machine.Apply(entry)
	if err != nil {
		return 0, err
	}
	r.perform(effects)
	return r.machine.Digest(), r.machine.WriteBackIfFull()
}

// perform puts deliveries before answers, so that the reply to a request for credit comes
// after whatever that credit brought.
func (b *Broker) perform(effects *fsm.Effects) {
	b.now = b.node.Now()
	b.tellTenants(effects)
	for i := range effects.Deliveries {
		if d := &effects.Deliveries[i]; d.Consumer.Owner == b.owner {
			if c := b.consumers[d.Consumer.Number]; c != nil {
				c.deliver(d)
			} else if s := b.merges.sources[d.Consumer.Number]; s != nil {
				s.merge.deliver(s, d)
			}
		}
	}
	b.followLeads(effects)
	for i := range effects.Answers {
		if a := &effects.Answers[i]; a.To.Owner == b.owner {
			b.answered(a)
		}
	}
	for _, stop := range effects.Stops {
		if c := b.consumers[stop.Consumer.Number]; c != nil && stop.Consumer.Owner == b.owner {
			c.stopped(stop.Cause)
		} else if s := b.merges.sources[stop.Consumer.Number]; s != nil && stop.Consumer.Owner == b.owner {
			s.merge.lose(s)
		}
	}
	if effects.UsersChanged {
		b.usersChanged()
	}
	b.mergeNewQueues(effects.Created)
	for _, charge := range effects.Charges {
		b.quotaStats.admitted(charge.CounterID)
	}
	if doc := b.machine.Policy(); doc != b.policy {
		b.policyChanged(doc)
	}
	b.admission.afterEntry()
}

func (b *Broker) policyChanged(doc *policy.Document) {
	b.policy = doc
	maps.DeleteFunc(b.quotaStats, func(name string, _ *quotaStat) bool {
		_, exists := doc.Quotas[name]
		return !exists
	})
	for _, warning := range b.diskWarnings() {
		b.logger.Warn(warning)
	}
}

func (r replica) NextDue() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.machine.NextDue()
}

func (r replica) WriteBack() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.machine.WriteBack()
}

// Checkpoint asks the copy itself what it holds, as write-backs go on while it is made.
func (r replica) Checkpoint(dir string) (uint64, error) {
	r.diskMu.RLock()
	defer r.diskMu.RUnlock()
	if r.disk == nil {
		return 0, errNoState
	}
	if err := r.disk.Checkpoint(dir); err != nil {
		return 0, err
	}
	holds, err := Examiner{}.Holds(dir)
	if holds > r.flushed.Load() {
		r.flushed.Store(holds)
	}
	return holds, err
}

// Restore leaves the broker without a disk if it fails. The node then stops.
func (r replica) Restore(dir string) error {
	r.diskMu.Lock()
	defer r.diskMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	disk, err := r.disk.Replace(dir)
	r.disk = nil
	if err != nil {
		return blame(err)
	}
	machine, err := fsm.Open(disk)
	if err != nil {
		return errors.Join(err, disk.Close())
	}
	r.disk, r.machine = disk, machine
	r.flushed.Store(machine.Applied().Index)
	r.usersChanged()
	return nil
}

func (r replica) Began(incarnation cluster.Incarnation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.owner = uint64(incarnation)
	r.space.reportedLow = false
	// A node that joins later must not lower the limits that the others' clients live by.
	r.space.fresh = r.space.fresh && (r.node.Founder() || !r.machine.HasDefaults())
	r.reportDisk()
}

func (r replica) Lost() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget()
}

// forget drops all that belonged to an incarnation that is over.
func (b *Broker) forget() {
	b.owner = 0
	b.endSessions(refusal.NotNow("this node fell out of step with the cluster; connect again"))
	b.abandonProposals()
}

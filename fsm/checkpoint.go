package fsm

import (
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
)

// MaxCheckpoint bounds the bytes of a Checkpoint's state. Like the policy, it is one record, and so needs no meter.
const MaxCheckpoint = 1 << 20

// Checkpoint is what those who migrate messages from another broker need in order to resume. A cluster
// has one. It changes in the same step as their messages are stored, and unlike a dedup id it never lapses.
type Checkpoint struct {
	// Version counts the changes. A Publish must give the next, so one that was worked out from an
	// older state, or that arrives twice, stores nothing.
	Version uint64
	// State means nothing to the cluster.
	State string
}

// Code lists the stored fields.
func (cp *Checkpoint) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.Int(c, &cp.Version)
	codec.String(c, &cp.State)
}

type checkpoints struct {
	*store.Table[struct{}, Checkpoint, *Checkpoint]
}

func openCheckpoints(m *Machine) checkpoints {
	return checkpoints{store.Resident(m.store, store.Checkpoint, appendNothing, func(*Checkpoint) struct{} { return struct{}{} })}
}

// Checkpoint is zero before the first migration.
func (v View) Checkpoint() Checkpoint {
	if cp := v.m.checkpoints.Peek(struct{}{}); cp != nil {
		return *cp
	}
	return Checkpoint{}
}

// checkMigration is for a publish that has a Checkpoint. Only that may address a subscription.
func (p *Publish) checkMigration(m *Machine) *refusal.Error {
	switch next, current := p.Checkpoint, m.View().Checkpoint(); {
	case next == nil:
		return nil
	case next.Version != current.Version+1:
		return refusal.New(refusal.InUse, "the migration's checkpoint is at version %d, which %d does not follow; read it again", current.Version, next.Version)
	case len(next.State) > MaxCheckpoint:
		return refusal.New(refusal.TooLarge, "the migration's checkpoint has %d bytes; keep it within %d", len(next.State), MaxCheckpoint)
	}
	for i := range p.Messages {
		if to := p.Messages[i].To; to.IsSubscription() && m.queues.peek(to) == nil {
			return NoQueue(to)
		}
	}
	return nil
}

// advance works on a nil checkpoint too.
func (cs checkpoints) advance(next *Checkpoint) {
	if next != nil {
		cs.Put(struct{}{}, new(*next))
	}
}

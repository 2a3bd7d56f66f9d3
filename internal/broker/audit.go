package broker

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
)

// Audited says which replica was examined, and as of which entry.
type Audited struct {
	Node    string `json:"node"`
	Applied uint64 `json:"applied"`
}

// StateHash digests a replica. Nodes with the same Applied must have the same Hash.
type StateHash struct {
	Audited
	Hash string `json:"hash"`
}

// Recount is a replica's usage, counted anew from its messages.
type Recount struct {
	Audited
	fsm.Recount
}

// Hash digests this node's replica.
func (c *Caller) Hash(ctx context.Context) (h StateHash, err error) {
	h.Audited, err = c.audit(ctx, func(m *fsm.Machine) (err error) {
		h.Hash, err = m.Hash()
		return err
	})
	return h, err
}

// Recount checks this node's accounts against its messages.
func (c *Caller) Recount(ctx context.Context) (r Recount, err error) {
	r.Audited, err = c.audit(ctx, func(m *fsm.Machine) (err error) {
		r.Recount, err = m.Recount()
		return err
	})
	return r, err
}

// audit examines a checkpoint, because reading all of the replica itself would hold up Apply.
func (c *Caller) audit(ctx context.Context, examine func(*fsm.Machine) error) (audited Audited, err error) {
	b := c.broker
	if err := c.RequireAdmin(ctx); err != nil {
		return audited, err
	}
	if err := b.inspect((*fsm.Machine).WriteBack); err != nil {
		return audited, err
	}
	select {
	case b.auditing <- struct{}{}:
		defer func() { <-b.auditing }()
	case <-ctx.Done():
		return audited, ctx.Err()
	}
	dir := filepath.Join(b.config.Cluster.Dir, "audit")
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := b.copyState(dir); err != nil {
		return audited, err
	}
	disk, err := store.Open(vfs.Default, dir, b.logger, store.Alarms{Halt: b.halt})
	if err != nil {
		return audited, err
	}
	defer func() { err = errors.Join(err, disk.Close()) }()
	m, err := fsm.Open(disk)
	if err != nil {
		return audited, err
	}
	return Audited{Node: b.config.Cluster.Name, Applied: m.Applied().Index}, examine(m)
}

// copyState replaces whatever a crash has left in dir.
func (b *Broker) copyState(dir string) error {
	b.diskMu.RLock()
	defer b.diskMu.RUnlock()
	if b.disk == nil {
		return errNoState
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return b.disk.Checkpoint(dir)
}

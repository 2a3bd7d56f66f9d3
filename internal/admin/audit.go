package admin

import (
	"context"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
)

// Audited says which replica was examined, and as of which entry.
type Audited struct {
	Node    string `json:"node"`
	Applied uint64 `json:"applied"`
	// Level is the one that the cluster had logged by then.
	Level codec.Level `json:"level"`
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
func (c Cluster) Hash(ctx context.Context) (h StateHash, err error) {
	h.Audited, err = c.audit(ctx, func(m *fsm.Machine, _ *store.Disk) (err error) {
		h.Hash, err = m.Store().Hash()
		return err
	})
	return h, err
}

// Recount checks this node's accounts against its messages.
func (c Cluster) Recount(ctx context.Context) (r Recount, err error) {
	r.Audited, err = c.audit(ctx, func(m *fsm.Machine, disk *store.Disk) error {
		r.Recount = m.Recount(disk)
		return nil
	})
	return r, err
}

func (c Cluster) audit(ctx context.Context, examine func(*fsm.Machine, *store.Disk) error) (audited Audited, err error) {
	if err := c.RequireAdmin(ctx); err != nil {
		return audited, err
	}
	err = c.replica.Audit(ctx, func(m *fsm.Machine, disk *store.Disk) error {
		audited = Audited{Node: c.replica.Name(), Applied: m.View().Applied().Index, Level: m.View().Level()}
		return examine(m, disk)
	})
	return audited, err
}

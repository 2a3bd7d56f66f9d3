package admin

import (
	"context"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
)

// Examined says which replica was examined, and as of which entry.
type Examined struct {
	Node    string `json:"node"`
	Applied uint64 `json:"applied"`
	// Level is the one that the cluster had logged by then.
	Level codec.Level `json:"level"`
}

// StateHash digests a replica. Nodes with the same Applied must have the same Hash.
type StateHash struct {
	Examined
	Hash string `json:"hash"`
}

// Recount is a replica's usage, counted anew from its messages.
type Recount struct {
	Examined
	fsm.Recount
}

// Hash digests this node's replica.
func (c Cluster) Hash(ctx context.Context) (h StateHash, err error) {
	h.Examined, err = c.examine(ctx, func(m *fsm.Machine, _ *store.Disk) (err error) {
		h.Hash, err = m.Store().Hash()
		return err
	})
	return h, err
}

// Recount checks this node's accounts against its messages.
func (c Cluster) Recount(ctx context.Context) (r Recount, err error) {
	r.Examined, err = c.examine(ctx, func(m *fsm.Machine, disk *store.Disk) error {
		r.Recount = m.Recount(disk)
		return nil
	})
	return r, err
}

func (c Cluster) examine(ctx context.Context, inspect func(*fsm.Machine, *store.Disk) error) (examined Examined, err error) {
	if err := c.RequireAdmin(ctx); err != nil {
		return examined, err
	}
	err = c.replica.Audit(ctx, func(m *fsm.Machine, disk *store.Disk) error {
		examined = Examined{Node: c.replica.Name(), Applied: m.View().Applied().Index, Level: m.View().Level()}
		return inspect(m, disk)
	})
	return examined, err
}

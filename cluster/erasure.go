package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/sluicemq/sluice/cluster/group"
)

// Erased is the last entry for which Erase has succeeded. It outlasts a restart, and falls to 0 when a
// snapshot arrives, whose sender may not have come as far.
func (h *Host) Erased() uint64 { return h.storage.Snapshots.Newest().Erased }

// Erase rids the data directory of what the machine had dropped by an entry; see group.Erasure. If files
// that were set aside may hold the only copy of something, it leaves them and returns their path.
func (h *Host) Erase(ctx context.Context, through uint64, patience time.Time, state func(context.Context) error) (kept string, err error) {
	if err := h.checkSound(); err != nil {
		return "", err
	}
	err = h.group.Erase(ctx, group.Erasure{Through: through, Patience: patience, State: state, Rest: func() (err error) {
		if err = h.checkSound(); err == nil {
			kept, err = h.storage.EraseSpares(through)
		}
		return err
	}})
	return kept, err
}

// checkSound keeps an erasure from taking the log that a recovery would need.
func (h *Host) checkSound() error {
	if condition := h.Integrity().Condition; condition != Sound {
		return fmt.Errorf("the node is %s, and keeps its files until it is sound", condition)
	}
	return nil
}

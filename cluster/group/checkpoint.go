package group

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
)

// Snapshot runs between entries and blocks them, so the slow part is left to Persist.
func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	c := a.core
	if c.Life.Over() { // entries are being skipped
		return nil, c.Life.Reason()
	}
	a.busySince.Store(new(time.Now()))
	defer a.busySince.Store(nil)
	if err := a.machine.WriteBack(); err != nil {
		c.Life.Fail(fmt.Errorf("writing the state: %w", err))
		return nil, err
	}
	return checkpoint{c.Health.FoundAtRest, a.machine, a.position.Index}, nil
}

// checkpoint is a snapshot that has yet to reach the disk.
type checkpoint struct {
	damaged func(error)
	machine StateMachine
	needs   uint64
}

func (c checkpoint) Persist(sink raft.SnapshotSink) error {
	err := sink.(*snapshot.Sink).Checkpoint(func(dir string) (uint64, error) {
		holds, err := c.machine.Checkpoint(dir)
		if err == nil && holds < c.needs { // trimming the log to it would lose entries
			err = fmt.Errorf("the checkpoint holds entry %d, short of %d", holds, c.needs)
		}
		return holds, err
	})
	if err = datadir.Blame(err); errors.Is(err, datadir.ErrDamaged) {
		c.damaged(err)
	}
	return err
}

func (checkpoint) Release() {}

// Restore takes a snapshot that the leader sent. Its files are already on our disk.
func (a *applier) Restore(source io.ReadCloser) error {
	c := a.core
	if c.Life.Over() {
		return c.Life.Reason()
	}
	stored := source.(raft.ReadCloserWrapper).WrappedReadCloser().(*snapshot.Reader)
	if stored.Meta.Holds > a.position.Index {
		c.Logger.Info("catching up from a snapshot", "from", a.position.Index, "to", stored.Meta.Holds)
		a.lose()
		err := a.machine.Restore(stored.Dir)
		if err == nil {
			err = a.load()
		}
		if err != nil {
			c.Life.Fail(fmt.Errorf("restoring a snapshot: %w", err))
			return err
		}
	}
	a.applied.Store(stored.Meta.Index)
	a.progress.Fire()
	return nil
}

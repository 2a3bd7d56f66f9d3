package cluster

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
func (r *replica) Snapshot() (raft.FSMSnapshot, error) {
	if r.node.ctx.Err() != nil { // entries are being skipped
		return nil, r.node.stopped()
	}
	r.busySince.Store(new(time.Now()))
	defer r.busySince.Store(nil)
	if err := r.machine.WriteBack(); err != nil {
		r.node.fail(fmt.Errorf("writing the state: %w", err))
		return nil, err
	}
	return checkpoint{r.node, r.machine, r.position.Index}, nil
}

// checkpoint is a snapshot that has yet to reach the disk.
type checkpoint struct {
	node    *Host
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
		c.node.foundCold(err)
	}
	return err
}

func (checkpoint) Release() {}

// Restore takes a snapshot that the leader sent. Its files are already on our disk.
func (r *replica) Restore(source io.ReadCloser) error {
	n := r.node
	if n.ctx.Err() != nil {
		return n.stopped()
	}
	stored := source.(raft.ReadCloserWrapper).WrappedReadCloser().(*snapshot.Reader)
	if stored.Meta.Holds > r.position.Index {
		n.log.Info("catching up from a snapshot", "from", r.position.Index, "to", stored.Meta.Holds)
		r.lose()
		err := r.machine.Restore(stored.Dir)
		if err == nil {
			err = r.load()
		}
		if err != nil {
			n.fail(fmt.Errorf("restoring a snapshot: %w", err))
			return err
		}
	}
	r.applied.Store(stored.Meta.Index)
	r.progress.fire()
	return nil
}

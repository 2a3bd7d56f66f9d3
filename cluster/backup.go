package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
)

const backupChunkBytes = 1 << 20

// Backup writes a consistent copy of the state, with everything that was committed when it
// was called, while the node goes on serving. If w has a method SetSize(int64), it is told
// the exact size first.
func (n *Host) Backup(ctx context.Context, w io.Writer) error {
	if damage := n.health.damaged(); damage != nil {
		return fmt.Errorf("backup: %w", damage)
	}
	if err := n.CatchUp(ctx); err != nil {
		return fmt.Errorf("backup: %w", err)
	}
	if err := n.Snapshot(); err != nil {
		return fmt.Errorf("backup: %w", err)
	}
	stored, err := n.snapshots.Read()
	if err != nil {
		return fmt.Errorf("backup: %w", err)
	}
	defer stored.Close()
	if sized, wants := w.(interface{ SetSize(int64) }); wants {
		sized.SetSize(stored.Meta.Size)
	}
	for left := stored.Meta.Size; left > 0; left -= backupChunkBytes {
		if _, err := io.CopyN(w, stored, min(left, backupChunkBytes)); err != nil || ctx.Err() != nil {
			return fmt.Errorf("backup: %w", errors.Join(err, ctx.Err()))
		}
	}
	return nil
}

// Restore makes dir, which must be empty or missing, the directory of the only node of a
// new cluster that holds the backup's state. If the backup is refused, dir is left as it was.
func Restore(backup io.Reader, dir string, examiner Examiner) (err error) {
	found, err := os.ReadDir(dir)
	existed := err == nil
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if len(found) > 0 {
		return fmt.Errorf("cannot restore into %s, as it is not empty; choose a new directory", dir)
	}
	locked, err := datadir.Open(dir)
	if err != nil {
		return err
	}
	if err = errors.Join(restoreInto(locked, backup, examiner), locked.Close()); err == nil {
		return nil
	}
	// Best effort: the refusal is what the caller needs to hear.
	found, _ = os.ReadDir(dir)
	for _, each := range found {
		_ = os.RemoveAll(locked.Path(each.Name()))
	}
	if !existed {
		_ = os.Remove(dir)
	}
	return err
}

func restoreInto(dir *datadir.Dir, backup io.Reader, examiner Examiner) error {
	err := seedSnapshot(dir.Path(datadir.Snapshots), examiner, logEnd{1, 1}, alone(dir.Identity().ID, ""), func(sink *snapshot.Sink) error {
		return sink.Unpack(backup)
	})
	if err != nil {
		return fmt.Errorf("the backup is refused: %w", err)
	}
	return dir.Update(func(i *datadir.Identity) { i.Cluster, i.Revived = datadir.NewID(), true })
}

// seedSnapshot makes the snapshot that a new log follows on from, at the entry that fill's files
// hold if that is past end.
func seedSnapshot(dir string, examiner Examiner, end logEnd, members raft.Configuration, fill func(*snapshot.Sink) error) error {
	snapshots, err := snapshot.Open(snapshot.Config{Dir: dir, Examiner: examiner, Damaged: func(error) {}})
	if err == nil {
		err = snapshots.Tidy()
	}
	if err != nil {
		return err
	}
	created, err := snapshots.Create(raft.SnapshotVersionMax, end.index, end.term, members, end.index, nil)
	if err != nil {
		return err
	}
	sink := created.(*snapshot.Sink)
	if err := fill(sink); err != nil {
		return err
	}
	sink.CatchUp()
	return sink.Close()
}

// alone is the configuration of a cluster of one. A missing name is filled in when it starts.
func alone(id, name string) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: raftnet.Address(id, name), Suffrage: raft.Voter}}}
}

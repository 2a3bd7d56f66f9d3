package rescue

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

// Restore makes dir, which must be empty or missing, the directory of the only node of a
// new cluster that holds the backup's state. If the backup is refused, dir is left as it was.
func Restore(files disk.FS, backup io.Reader, dir string, examiner Examiner) (err error) {
	found, err := files.List(dir)
	existed := err == nil
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(found) > 0 {
		return fmt.Errorf("cannot restore into %s, as it is not empty; choose a new directory", dir)
	}
	locked, err := datadir.Open(files, dir)
	if err != nil {
		return err
	}
	if err = errors.Join(restoreInto(locked, backup, examiner), locked.Close()); err == nil {
		return nil
	}
	// Best effort: the refusal is what the caller needs to hear.
	found, _ = files.List(dir)
	for _, name := range found {
		_ = files.RemoveAll(locked.Path(name))
	}
	if !existed {
		_ = files.Remove(dir)
	}
	return err
}

func restoreInto(dir *datadir.Dir, backup io.Reader, examiner Examiner) error {
	store := snapshot.Config{Files: dir.Files(), Dir: dir.Path(datadir.Snapshots), Examiner: examiner}
	err := seedSnapshot(store, raftlog.End{Term: 1, Index: 1}, alone(dir.Identity().ID, ""), func(sink *snapshot.Sink) error {
		return sink.Unpack(backup)
	})
	if err != nil {
		return fmt.Errorf("the backup is refused: %w", err)
	}
	return dir.Update(func(i *datadir.Identity) { i.Cluster, i.Revived = datadir.NewID(), true })
}

// seedSnapshot makes the snapshot that a new log follows on from, at the entry that fill's files
// hold if that is past end.
func seedSnapshot(store snapshot.Config, end raftlog.End, members raft.Configuration, fill func(*snapshot.Sink) error) error {
	store.Damaged = func(error) {}
	snapshots, err := snapshot.Open(store)
	if err == nil {
		err = snapshots.Tidy()
	}
	if err != nil {
		return err
	}
	created, err := snapshots.Create(raft.SnapshotVersionMax, end.Index, end.Term, members, end.Index, nil)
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
	return raft.Configuration{Servers: []raft.Server{roster.Server(id, name, raft.Voter)}}
}

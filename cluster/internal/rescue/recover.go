package rescue

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

const (
	// recoveryBatchBytes bounds the entries that are copied with one sync.
	recoveryBatchBytes = 4 << 20
	// rehearsalDir is where, in the data directory, entries are tried out.
	rehearsalDir = "rehearsal"
)

// Recovery says what a survivor holds. Whatever the lost nodes confirmed after LastIndex
// is gone, and entries up to it that were never confirmed take effect. Of several
// survivors, recover the one with the highest LastTerm, and then the highest LastIndex.
type Recovery struct {
	Name      string `json:"name"`
	LastIndex uint64 `json:"last_index"`
	LastTerm  uint64 `json:"last_term"`
	// LastTime is the log time of the last entry, or zero if the log holds none.
	LastTime time.Time `json:"last_time,omitzero"`
	// Unreadable counts the entries after LastIndex that the node once held, and that damage has cut off.
	Unreadable uint64 `json:"unreadable"`
	// Dropped names the other members. Each must be emptied before it can join again.
	Dropped []string `json:"dropped"`
	// Skip is nil unless entries are given up.
	Skip *Skip `json:"skip,omitempty"`
}

// Recover makes the stopped node in dir the only member of a new cluster that has all that can be
// read of its data. It is for when a majority is lost for good, or a lone node is damaged. It first
// shows confirm what would be kept, and changes nothing if that returns an error. The old files
// are set aside.
func Recover(files disk.FS, dir string, examiner Examiner, confirm func(Recovery) error) error {
	return renew(files, dir, examiner, func(saved *salvage) error { return confirm(saved.Recovery) })
}

// RecoverSkipping is Recover for a node that panics on the entries with these indexes, which are
// given up. It refuses any that does not panic.
func RecoverSkipping(files disk.FS, dir string, rehearser Rehearser, indexes []uint64, confirm func(Recovery) error) (err error) {
	scratch, used := filepath.Join(dir, rehearsalDir), false
	err = renew(files, dir, rehearser, func(saved *salvage) error {
		used = true
		if err := saved.skip(rehearser, indexes, scratch); err != nil {
			return err
		}
		return confirm(saved.Recovery)
	})
	if used { // otherwise it may be that of another process, which holds the lock
		err = errors.Join(err, files.RemoveAll(scratch))
	}
	return err
}

// renew gives the directory what can be saved of it, as review leaves that.
func renew(files disk.FS, dir string, examiner Examiner, review func(*salvage) error) (err error) {
	if !datadir.Used(files, dir) {
		return fmt.Errorf("%s is not a node's data directory; name the survivor's", dir)
	}
	locked, err := datadir.Open(files, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, locked.Close()) }()
	old := locked.Identity()
	if old.Rebuilding {
		return fmt.Errorf("the node in %s was being rebuilt; use another node or a backup, or recover its old files in %s",
			dir, locked.Path(datadir.SetAside))
	}
	if !old.Admitted && locked.Lost() == nil {
		return fmt.Errorf("the node in %s never caught up with a cluster, so it has nothing to recover; use another node, or a backup", dir)
	}
	saved, err := survey(locked, examiner)
	if err != nil {
		return fmt.Errorf("no whole state can be saved from %s: %w; use another node or a backup, or start it and consume what it can still read", dir, err)
	}
	if err := review(&saved); err != nil {
		return err
	}
	// With a new cluster id, the old members can never mistake what follows for their own history.
	renewed := datadir.Identity{
		ID: datadir.NewID(), Cluster: datadir.NewID(), Admitted: true, LogStore: saved.log.Kind, LogSealed: true, Revived: true,
		Secret: old.Secret, Repairs: old.Repairs, LastRepair: old.LastRepair,
	}
	staged := locked.Path(datadir.Staged)
	if err := saved.stage(staged, examiner, alone(renewed.ID, saved.Name)); err != nil {
		return errors.Join(err, files.RemoveAll(staged))
	}
	return locked.Renew(renewed)
}

// stage writes the data of a node that holds the salvage and has the given members.
func (s *salvage) stage(dir string, examiner Examiner, members raft.Configuration) error {
	files := s.log.Files
	if err := errors.Join(files.RemoveAll(dir), files.Mkdir(dir)); err != nil {
		return err
	}
	if s.state != "" {
		store := snapshot.Config{Files: files, Dir: filepath.Join(dir, datadir.Snapshots), Examiner: examiner}
		err := seedSnapshot(store, s.base, members, func(sink *snapshot.Sink) error {
			return sink.Checkpoint(func(to string) (uint64, error) { return shareState(files, examiner, s.state, to) })
		})
		if err != nil {
			return err
		}
	}
	log, err := raftlog.Open(raftlog.Config{
		Files: files, Dir: filepath.Join(dir, datadir.Log), Kind: s.log.Kind, Failed: func(error) {}, Logger: hclog.NewNullLogger(),
	})
	if err != nil {
		return err
	}
	return errors.Join(s.copyLog(log, members), log.Close())
}

func shareState(files disk.FS, examiner Examiner, from, to string) (holds uint64, err error) {
	names, err := examiner.Files(from)
	if err == nil {
		err = files.Mkdir(to)
	}
	for i := 0; err == nil && i < len(names); i++ {
		err = files.Share(filepath.Join(from, names[i]), filepath.Join(to, names[i]))
	}
	if err := errors.Join(err, files.Sync(to)); err != nil {
		return 0, err
	}
	return examiner.Holds(to)
}

// copyLog ends the entries with the members, as Raft obeys the last configuration in its log.
func (s *salvage) copyLog(log *raftlog.Store, members raft.Configuration) error {
	var batch []*raft.Log
	size := 0
	for entry := range s.entries() {
		if size >= recoveryBatchBytes {
			if err := log.StoreLogs(batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
		batch, size = append(batch, entry), size+len(entry.Data)
	}
	last := &raft.Log{Index: s.LastIndex + 1, Term: s.LastTerm, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members)}
	return log.StoreLogs(append(batch, last))
}

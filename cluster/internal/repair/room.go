package repair

import (
	"fmt"

	"github.com/hashicorp/raft"
)

// Checkpoint links the state's files into dir, and returns the last entry that they reflect.
type Checkpoint func(dir string) (holds uint64, err error)

// DropPinnedFiles frees the state's files that only the snapshot still links to. It comes before
// Open, which may need the room.
func (s *Storage) DropPinnedFiles(applied uint64, checkpoint Checkpoint) error {
	newest := s.Snapshots.Newest()
	if applied < newest.Holds {
		return nil
	}
	return s.Snapshots.Renew(newest.SnapshotMeta, checkpoint)
}

// DropAppliedLog frees the entries that the state's files reflect, to make room for replaying the
// rest. Raft would take a snapshot only after that replay.
func (s *Storage) DropAppliedLog(applied uint64, checkpoint Checkpoint) error {
	meta := s.Snapshots.Newest().SnapshotMeta
	for meta.Index < applied {
		var entry raft.Log
		if err := s.Log.GetLog(meta.Index+1, &entry); err != nil {
			return fmt.Errorf("entry %d: %w", meta.Index+1, err)
		}
		if meta.Index, meta.Term = entry.Index, entry.Term; entry.Type == raft.LogConfiguration {
			meta.Configuration, meta.ConfigurationIndex = raft.DecodeConfiguration(entry.Data), entry.Index
		}
	}
	if err := s.Snapshots.Renew(meta, checkpoint); err != nil {
		return err
	}
	return s.Log.DeleteRange(0, max(meta.Index, 1)-1) // an append names the entry before it
}

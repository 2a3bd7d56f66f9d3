package snapshot

import (
	"errors"

	"github.com/hashicorp/raft"
)

// Renew replaces the newest snapshot by a checkpoint, which write makes, before Raft has started.
// The checkpoint must hold all the commands up to the index in meta.
func (s *Store) Renew(meta raft.SnapshotMeta, write func(dir string) (holds uint64, err error)) error {
	if err := s.Tidy(); err != nil || meta.Index == 0 {
		return err
	}
	created, err := s.Create(raft.SnapshotVersionMax, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, nil)
	if err != nil {
		return err
	}
	sink := created.(*Sink)
	if err := sink.Checkpoint(write); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

package snapshot

import "errors"

// Renew replaces the newest snapshot's files by a later checkpoint, which write makes. That lets go
// of those that only the snapshot still links to. It needs no Raft, as the index stays the same.
func (s *Store) Renew(write func(dir string) (holds uint64, err error)) error {
	old := s.Newest()
	if err := s.Tidy(); err != nil || old.ID == "" {
		return err
	}
	created, err := s.Create(old.Version, old.Index, old.Term, old.Configuration, old.ConfigurationIndex, nil)
	if err != nil {
		return err
	}
	sink := created.(*Sink)
	if err := sink.Checkpoint(write); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

package snapshot

import (
	"errors"
	"maps"
	"slices"
)

// ErrWithdrawn is what a Reader gives once its snapshot has been deleted under it.
var ErrWithdrawn = errors.New("the snapshot was deleted while it was being read, because it held messages that have since been purged; try again")

// Arrivals counts the snapshots that have come from other nodes in this run.
func (s *Store) Arrivals() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.arrivals
}

// NoteErased sets Meta.Erased for the snapshots to come, unless another has arrived since Arrivals gave its count.
func (s *Store) NoteErased(index, arrivals uint64) (noted bool) {
	s.committing.Acquire()
	defer s.committing.Release()
	if noted = arrivals == s.Arrivals(); noted {
		s.erased = index
	}
	return noted
}

// ReadBefore reports whether a snapshot that is older than the given one is still being read.
func (s *Store) ReadBefore(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.supersededBefore(id), func(old string) bool { return s.readers[old] > 0 })
}

// Withdraw deletes every snapshot that is older than the given one, even if it is being read.
func (s *Store) Withdraw(id string) (err error) {
	s.mu.Lock()
	old := s.supersededBefore(id)
	s.withdrawn = max(s.withdrawn, id)
	s.mu.Unlock()
	for _, id := range old {
		err = errors.Join(err, s.remove(id))
	}
	return errors.Join(err, s.config.Files.Sync(s.config.Dir))
}

// supersededBefore needs the mutex. IDs are of one length, and so compare as their numbers do.
func (s *Store) supersededBefore(id string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.superseded)), func(old string) bool { return old >= id })
}

// reportUnlessWithdrawn keeps files that Withdraw took from passing for damage.
func (s *Store) reportUnlessWithdrawn(id string, err error) error {
	if err == nil {
		return nil
	}
	s.mu.Lock()
	withdrawn := id < s.withdrawn
	s.mu.Unlock()
	if withdrawn {
		return ErrWithdrawn
	}
	return s.report(err)
}

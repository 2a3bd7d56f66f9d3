package raftlog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/raft-wal/types"
)

// CutAfter returns the first entry that must be kept when the log is trimmed so that no file holds
// the given one. A segment goes only whole, so that is the first of a later segment, and it may have
// yet to be appended. If it is 0 there is no such segment, and the next append ends the present one.
func (s *Store) CutAfter(index uint64) uint64 {
	log, isWAL := s.backend.(*walLog)
	if !isWAL {
		return index + 1
	}
	segments := log.list.segments()
	if i := slices.IndexFunc(segments, func(info types.SegmentInfo) bool { return info.BaseIndex > index }); i >= 0 {
		return segments[i].BaseIndex
	}
	log.rotation.wanted.Store(true)
	return 0
}

// Erase trims the log up to an entry that CutAfter gave, and leaves nothing of what it trims, or of
// anything that was deleted earlier, in any file.
func (s *Store) Erase(cut uint64) error {
	if err := s.DeleteRange(0, cut-1); err != nil {
		return err
	}
	if err := s.config.Files.Sync(s.large.dir); err != nil {
		return err
	}
	if bolt, isBolt := s.backend.(boltLog); isBolt {
		return bolt.wipeFreePages()
	}
	return s.checkSegmentsGone(cut)
}

// ErrSegmentLingers means that a trimmed segment is still there, as it is until its last reader is done.
var ErrSegmentLingers = errors.New("a trimmed segment has yet to be deleted")

// checkSegmentsGone looks for itself, since raft-wal only logs a failure to delete one.
func (s *Store) checkSegmentsGone(cut uint64) error {
	for _, file := range segmentFiles(s.config) {
		if file.base < cut {
			return fmt.Errorf("%w: %s", ErrSegmentLingers, file.path)
		}
	}
	return nil
}

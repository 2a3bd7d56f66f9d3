package raftlog

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/raft"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
)

// scrubWeight is how much of a Bolt log one step of a scrub reads.
const scrubWeight = 4 << 20

// Scrub reads the open log from the disk in steps, and yields the outcome of each. Only the
// steps that read Bolt's own pages hold up a write.
func (s *Store) Scrub() iter.Seq[error] {
	return func(yield func(error) bool) {
		steps := []func() error{func() error { return s.mark.verify(s.config) }, s.ballotFile.scrubBallot}
		if log, isWAL := s.backend.(*walLog); isWAL {
			steps = append(steps, s.walSteps(log.list)...)
		}
		for _, step := range append(steps, s.entrySteps()...) {
			// What was deleted meanwhile is not damaged, and the rest waits for the next scrub.
			before := s.deletions.Load()
			if err := step(); (err == nil || before%2 == 0 && before == s.deletions.Load()) && !yield(err) {
				return
			}
		}
	}
}

func scrubBolt(path string, opened os.FileInfo, deep bool) error {
	if now, err := os.Stat(path); err == nil && !os.SameFile(now, opened) {
		return datadir.Damaged("%s is not the file that this node writes to", path)
	}
	torn, err := checkBolt(path, deep)
	if err == nil && torn {
		return datadir.Damaged("a meta page of %s does not match its checksum", path)
	}
	return err
}

func (s *Store) walSteps(list *segmentList) []func() error {
	dir, steps := walDir(s.config.Dir), []func() error{list.verify}
	for _, planned := range list.segments() {
		steps = append(steps, func() error {
			_, last := s.tail.bounds() // before the list, so that a segment that is still last holds it
			segments := list.segments()
			i := slices.IndexFunc(segments, func(info types.SegmentInfo) bool { return info.ID == planned.ID })
			if i < 0 {
				return nil
			}
			path := filepath.Join(dir, segment.FileName(segments[i]))
			if s.config.Files.Uncache(path); i < len(segments)-1 {
				return checkSealed(s.config.Files, dir, segments[i])
			}
			return checkTail(s.config.Files, path, segments[i], last)
		})
	}
	return steps
}

// checkTail checks the segment that takes appends, as far as an entry that it is known to hold.
func checkTail(files disk.FS, path string, info types.SegmentInfo, last uint64) error {
	walk, err := walkSegment(files, path)
	if errors.Is(err, fs.ErrNotExist) && last < info.BaseIndex {
		return nil
	}
	if err == nil && info.BaseIndex+walk.entries <= last {
		return brokenSegment(path, walk, info)
	}
	return datadir.Blame(err)
}

// entrySteps read the entries that no segment's checksum covers.
func (s *Store) entrySteps() (steps []func() error) {
	first, last := s.tail.bounds()
	for from, index := first, first; index <= last && last > 0; index++ {
		if s.config.Kind == WAL {
			from = index
			if s.Weight(index-1, index) < largeBytes+entryOverhead {
				continue
			}
		}
		if start := from; index == last || s.Weight(start-1, index) >= scrubWeight {
			steps, from = append(steps, func() error { return s.scrubEntries(start, index) }), index+1
		}
	}
	return steps
}

func (s *Store) scrubEntries(from, through uint64) error {
	for index := from; index <= through; index++ {
		if !s.tail.holds(index) {
			continue
		}
		if s.Weight(index-1, index) >= largeBytes {
			s.config.Files.Uncache(s.large.path(index))
		}
		if err := s.read(index, new(raft.Log)); err != nil {
			return s.damaged(index, err)
		}
	}
	return nil
}

package raftlog

import (
	"sync/atomic"

	"github.com/hashicorp/raft-wal/types"
)

// leanFiler makes segments that let go of their writer once they are sealed. raft-wal reads
// a segment through its writer until it is deleted, and a writer keeps a buffer of up to twice
// its largest batch, so memory would grow with the log that is held for a slow follower.
type leanFiler struct {
	types.SegmentFiler
	rotation *rotation
	config   *Config
}

// Create reports its own failure in a rotation. raft-wal only logs that, and refuses the next append as
// if the log were damaged.
func (f leanFiler) Create(info types.SegmentInfo) (types.SegmentWriter, error) {
	defer f.rotation.end()
	writer, err := f.lean(info, f.SegmentFiler.Create)
	if err != nil && f.rotation.running.Load() {
		f.config.Failed(f.config.unwritable(err))
	}
	return writer, err
}

func (f leanFiler) RecoverTail(info types.SegmentInfo) (types.SegmentWriter, error) {
	return f.lean(info, f.SegmentFiler.RecoverTail)
}

func (f leanFiler) lean(info types.SegmentInfo, open func(types.SegmentInfo) (types.SegmentWriter, error)) (types.SegmentWriter, error) {
	writer, err := open(info)
	if err != nil {
		return nil, err
	}
	s := &leanSegment{files: f, info: info}
	s.current.Store(share(writer))
	return s, nil
}

// leanSegment is read beside its writes, which come one at a time.
type leanSegment struct {
	files   leanFiler
	info    types.SegmentInfo
	current atomic.Pointer[sharedSegment]
}

func (s *leanSegment) Append(entries []types.LogEntry) error {
	writer := s.current.Load()
	err := writer.Append(entries)
	if err == nil && s.files.rotation.wanted.Swap(false) {
		_, err = writer.ForceSeal() // raft-wal asks after each append whether the segment is sealed
	}
	if err == nil && s.shed() {
		s.files.rotation.begin()
	}
	return err
}

func (s *leanSegment) ForceSeal() (uint64, error) {
	indexStart, err := s.current.Load().ForceSeal()
	if err == nil {
		s.shed()
	}
	return indexStart, err
}

// shed swaps a sealed writer for a reader. If it cannot, the writer serves as well.
func (s *leanSegment) shed() (sealed bool) {
	writer, info := s.current.Load(), s.info
	sealed, indexStart, err := writer.Sealed()
	if err != nil || !sealed {
		return false
	}
	info.IndexStart, info.MaxIndex = indexStart, writer.LastIndex()
	if reader, err := s.files.Open(info); err == nil {
		s.current.Store(share(sealedSegment{reader, info}))
		_ = writer.release() // all that it wrote is synced
	}
	return true
}

func (s *leanSegment) Sealed() (bool, uint64, error) { return s.current.Load().Sealed() }

func (s *leanSegment) LastIndex() uint64 { return s.current.Load().LastIndex() }

func (s *leanSegment) GetLog(index uint64) (*types.PooledBuffer, error) {
	for {
		current := s.current.Load()
		if current.retain() {
			entry, err := current.GetLog(index)
			_ = current.release() // as in shed
			return entry, err
		}
		if current == s.current.Load() {
			return nil, types.ErrClosed
		}
	}
}

func (s *leanSegment) Close() error { return s.current.Load().release() }

// sharedSegment is closed by the last of its users, so that none waits for another's read.
type sharedSegment struct {
	types.SegmentWriter
	users atomic.Int32
}

func share(segment types.SegmentWriter) *sharedSegment {
	s := &sharedSegment{SegmentWriter: segment}
	s.users.Store(1)
	return s
}

// retain reports false if the segment is closed.
func (s *sharedSegment) retain() bool {
	for users := s.users.Load(); users > 0; users = s.users.Load() {
		if s.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
	return false
}

func (s *sharedSegment) release() error {
	if s.users.Add(-1) != 0 {
		return nil
	}
	return s.Close()
}

// sealedSegment answers as a sealed writer would.
type sealedSegment struct {
	types.SegmentReader
	info types.SegmentInfo
}

func (sealedSegment) Append([]types.LogEntry) error   { return types.ErrSealed }
func (s sealedSegment) ForceSeal() (uint64, error)    { return s.info.IndexStart, nil }
func (s sealedSegment) Sealed() (bool, uint64, error) { return true, s.info.IndexStart, nil }
func (s sealedSegment) LastIndex() uint64             { return s.info.MaxIndex }

package raftlog

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"

	"github.com/sluicemq/sluice/cluster/disk"
)

// clearTear ends the last segment after its last whole append. raft-wal checks only the final
// append that it finds, and leaves what follows to be found again.
func clearTear(files disk.FS, dir string, meta types.MetaStore) error {
	state, err := meta.Load(dir)
	if err != nil || len(state.Segments) == 0 {
		return err
	}
	if err := meta.CommitState(state); err != nil { // which overwrites a torn page of the list
		return err
	}
	tail := state.Segments[len(state.Segments)-1]
	path := filepath.Join(dir, segment.FileName(tail))
	walk, err := walkSegment(files, path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && (walk.marked || walk.indexStart != 0) {
		return nil
	}
	if err != nil {
		return err
	}
	file, err := files.Edit(path)
	if err != nil {
		return err
	}
	ending := make([]byte, max(walk.size-walk.end, frameHeaderBytes))
	copy(ending, endMarker)
	_, err = file.WriteAt(ending, walk.end)
	// A short file gets its length back with a hole, since a full disk may be why it is short.
	if length := int64(tail.SizeLimit); err == nil && walk.end+int64(len(ending)) < length {
		_, err = file.WriteAt([]byte{0}, length-1)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// mendLastSegment repairs what raft-wal cannot. It seals a segment's file first and records
// that later; stopped in between, it reopens the file as the one to append to, and refuses
// every append. The seal may be torn, and nothing tells whether it is, so the entries are
// copied to a new segment. Opening the log then removes the old one.
func mendLastSegment(dir string, meta types.MetaStore, files types.SegmentFiler) error {
	state, err := meta.Load(dir)
	if err != nil || len(state.Segments) == 0 {
		return err
	}
	last := &state.Segments[len(state.Segments)-1]
	entries, sealed, err := readIfSealed(files, *last)
	if err != nil || !sealed {
		return err
	}
	next := func(from uint64) types.SegmentInfo {
		state.NextSegmentID++
		return types.SegmentInfo{
			ID: state.NextSegmentID - 1, BaseIndex: from, MinIndex: from,
			Codec: last.Codec, SizeLimit: last.SizeLimit, CreateTime: time.Now(),
		}
	}
	*last = next(last.MinIndex)
	if len(entries) > 0 {
		if last.IndexStart, err = writeSealed(files, *last, entries); err != nil {
			return err
		}
		last.MaxIndex, last.SealTime = entries[len(entries)-1].Index, time.Now()
		state.Segments = append(state.Segments, next(last.MaxIndex+1))
	}
	return meta.CommitState(state) // raft-wal creates the last segment's file if it is missing
}

func readIfSealed(files types.SegmentFiler, info types.SegmentInfo) (entries []types.LogEntry, sealed bool, err error) {
	writer, err := files.RecoverTail(info)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	defer func() { err = errors.Join(err, writer.Close()) }()
	if sealed, _, err = writer.Sealed(); err != nil || !sealed {
		return nil, false, err
	}
	for index := info.MinIndex; index <= writer.LastIndex(); index++ {
		lent, err := writer.GetLog(index)
		if err != nil {
			return nil, false, err
		}
		entries = append(entries, types.LogEntry{Index: index, Data: slices.Clone(lent.Bs)})
		_ = lent.Close() // it only returns the buffer
	}
	return entries, true, nil
}

func writeSealed(files types.SegmentFiler, info types.SegmentInfo, entries []types.LogEntry) (indexStart uint64, err error) {
	// An earlier attempt may have been cut short.
	if err := files.Delete(info.BaseIndex, info.ID); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	writer, err := files.Create(info)
	if err != nil {
		return 0, err
	}
	if err = writer.Append(entries); err == nil {
		indexStart, err = writer.ForceSeal()
	}
	return indexStart, errors.Join(err, writer.Close())
}

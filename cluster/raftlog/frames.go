package raftlog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/hashicorp/raft-wal/segment"

	"github.com/sluicemq/sluice/cluster/disk"
)

// A segment is a header and then appends. An append is frames of entries, perhaps an index that
// seals the segment, and a commit frame with the checksum of it all. The first covers the header.
//
// raft-wal takes any frame that it cannot read for the end of the log, and says nothing. So
// segments are read here, and endMarker tells their true end from an append that was wiped out.
const (
	segmentHeaderBytes = 32
	frameHeaderBytes   = 8 // kind, three zeros, and the length or the checksum
	// endMarker is of no kind that raft-wal knows, so it too stops there.
	endMarker = "\xffTHE END"

	readBytes = 256 << 10
	// scanBytes bounds what is hashed while looking for an append past a break.
	scanBytes = 16 * segmentBytes
)

// segmentWalk is the whole appends at the start of a segment.
type segmentWalk struct {
	end     int64
	entries uint64
	// indexStart is 0 unless the last of them sealed the segment.
	indexStart uint64
	// marked says that endMarker follows them.
	marked bool
	size   int64
}

func walkSegment(files disk.FS, path string) (walk segmentWalk, err error) {
	file, err := files.Open(path)
	if err != nil {
		return walk, err
	}
	defer file.Close()
	info, err := files.Stat(path)
	if err != nil {
		return walk, err
	}
	walk.size = info.Size()
	frames := bufio.NewReaderSize(file, readBytes)
	for walk.indexStart == 0 {
		next, _ := frames.Peek(len(endMarker)) // a failure comes again below
		if walk.marked = string(next) == endMarker; walk.marked {
			break
		}
		if err := walk.readAppend(frames); errors.Is(err, errBroken) {
			break
		} else if err != nil {
			return walk, err
		}
	}
	return walk, nil
}

var errBroken = errors.New("no whole append")

// readAppend moves the walk past one append, if that is whole.
func (w *segmentWalk) readAppend(frames *bufio.Reader) error {
	next, sum := *w, uint32(0)
	take := func(count int64) error {
		for next.end += count; count > 0; {
			chunk, err := frames.Peek(int(min(count, int64(frames.Size()))))
			if errors.Is(err, io.EOF) {
				return errBroken
			} else if err != nil {
				return err
			}
			sum, count = crc32.Update(sum, castagnoli, chunk), count-int64(len(chunk))
			_, _ = frames.Discard(len(chunk)) // they are buffered
		}
		return nil
	}
	var err error
	if w.end == 0 {
		err = take(segmentHeaderBytes)
	}
	for err == nil {
		var header [frameHeaderBytes]byte // stays zero, and so of no kind, at the end of the file
		peeked, _ := frames.Peek(frameHeaderBytes)
		copy(header[:], peeked)
		kind, number := binary.LittleEndian.Uint32(header[:]), binary.LittleEndian.Uint32(header[4:])
		switch {
		case kind == uint32(segment.FrameCommit) && number == sum && next.end > w.end:
			if err = take(frameHeaderBytes); err == nil {
				*w = next
			}
			return err
		case kind == uint32(segment.FrameEntry):
			next.entries++
		case kind == uint32(segment.FrameIndex):
			next.indexStart = uint64(next.end) + frameHeaderBytes
		default:
			return errBroken
		}
		err = take(frameHeaderBytes + padded(int64(number)))
	}
	return err
}

func padded(length int64) int64 { return (length + frameHeaderBytes - 1) &^ (frameHeaderBytes - 1) }

// holdsAppend reports whether the bytes past a break hold a whole append. An append starts only
// when the one before is synced, so then the break is no tear.
func holdsAppend(rest []byte) bool {
	commit := []byte{segment.FrameCommit, 0, 0, 0}
	frames, budget := bufio.NewReader(nil), scanBytes
	for ; len(rest) > frameHeaderBytes && budget > 0; rest = rest[frameHeaderBytes:] {
		if !bytes.HasPrefix(rest, commit) {
			continue
		}
		after := bytes.NewReader(rest[frameHeaderBytes:])
		frames.Reset(after)
		if walk := (segmentWalk{end: segmentHeaderBytes}); walk.readAppend(frames) == nil {
			return true
		}
		budget -= len(rest) - after.Len()
	}
	return false
}

package raftlog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
)

// Findings is what a closed log holds.
type Findings struct {
	// First is 0 if it is empty.
	First, Last uint64
	// Unsure is set if its end may have been torn, or cannot be shown to be whole.
	Unsure *datadir.Unsure
}

// examination collects what is amiss and yet could be the work of a power cut.
type examination struct {
	Config
	first, last uint64
	suspicion   error
}

// Examine reads all of a closed log and writes nothing. Anything worse than a torn end is an error.
// A snapshot holds the entries up to covered.
func Examine(config Config, covered uint64) (Findings, error) {
	if _, err := config.Files.Stat(config.ballotPath()); errors.Is(err, fs.ErrNotExist) && !config.Sealed {
		return Findings{}, nil // it has yet to be made
	}
	e := &examination{Config: config}
	ballot, err := e.readBallot()
	if err == nil && config.Kind == WAL {
		err = e.readWAL()
	}
	if err == nil {
		err = e.readEntries()
	}
	if err != nil {
		return Findings{}, err
	}
	marked, err := readMark(config)
	if config.Sealed {
		e.suspect(err)
	}
	held := max(e.last, covered)
	switch {
	case held < marked.Floor:
		return Findings{}, datadir.Damaged("the log in %s ends at entry %d, but this node had stored up to %d", config.Dir, held, marked.Index)
	case held < marked.Index:
		e.suspicion = fmt.Errorf("the log in %s has lost its end, entries %d to %d", config.Dir, held+1, marked.Index)
	case ballot.Term < marked.CurrentTerm && e.suspicion == nil:
		return Findings{}, datadir.Damaged("%s is at term %d, but this node had reached %d", config.ballotPath(), ballot.Term, marked.CurrentTerm)
	}
	found := Findings{First: e.first, Last: e.last}
	if e.suspicion != nil {
		found.Unsure = &datadir.Unsure{Cause: e.suspicion.Error(), Index: marked.Index, Term: marked.Term, Deep: held < marked.Before}
	}
	return found, nil
}

func (e *examination) suspect(cause error) { e.suspicion = cmp.Or(e.suspicion, cause) }

func (e *examination) checkBolt(path string) error {
	torn, err := checkBolt(path, true)
	if torn {
		e.suspect(fmt.Errorf("%s may have lost its last write", path))
	}
	return err
}

func (e *examination) readBallot() (ballot Ballot, err error) {
	if !e.Files.Native() {
		return plainBallot{e.Config}.readBallot()
	}
	if info, err := os.Stat(boltPath(e.Dir)); err == nil && info.Size() == 0 && !e.Sealed {
		return ballot, nil // its making was cut short
	}
	if err := e.checkBolt(boltPath(e.Dir)); err != nil {
		return ballot, err
	}
	bolt, err := readBolt(e.Dir)
	if err != nil {
		return ballot, datadir.Blame(fmt.Errorf("%s: %w", boltPath(e.Dir), err))
	}
	defer bolt.Close()
	if ballot, err = readBoltBallot(bolt, e.Config); err != nil || e.Kind != Bolt {
		return ballot, err
	}
	err = guarded(func() (err error) {
		if e.first, err = bolt.FirstIndex(); err == nil {
			e.last, err = bolt.LastIndex()
		}
		return err
	})
	if err != nil {
		return ballot, datadir.Blame(fmt.Errorf("%s: %w", boltPath(e.Dir), err))
	}
	return ballot, nil
}

func (e *examination) readWAL() error {
	dir, path := walDir(e.Dir), e.listPath()
	if _, err := e.Files.Stat(path); errors.Is(err, fs.ErrNotExist) && !e.Sealed && len(segmentFiles(e.Config)) == 0 {
		return nil
	}
	if e.Files.Native() {
		if err := e.checkBolt(path); err != nil {
			return err
		}
	}
	state, err := readSegmentList(e.Config)
	if err == nil && len(state.Segments) == 0 && (e.Sealed || len(segmentFiles(e.Config)) > 0) {
		err = errors.New("it lists no segments")
	}
	if err != nil || len(state.Segments) == 0 {
		return datadir.Blame(wrap(path, err))
	}
	tail := state.Segments[len(state.Segments)-1]
	for _, sealed := range state.Segments[:len(state.Segments)-1] {
		if err := checkSealed(e.Files, dir, sealed); err != nil {
			return err
		}
	}
	entries, err := e.readTail(filepath.Join(dir, segment.FileName(tail)), tail)
	if first, last := state.Segments[0].MinIndex, tail.BaseIndex+entries-1; first <= last {
		e.first, e.last = first, last
	}
	return err
}

func wrap(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}

func checkSealed(files disk.FS, dir string, info types.SegmentInfo) error {
	path := filepath.Join(dir, segment.FileName(info))
	walk, err := walkSegment(files, path)
	if err == nil && (walk.indexStart == 0 || walk.indexStart != info.IndexStart || info.BaseIndex+walk.entries <= info.MaxIndex) {
		return brokenSegment(path, walk, info)
	}
	return datadir.Blame(err)
}

func brokenSegment(path string, walk segmentWalk, info types.SegmentInfo) error {
	return datadir.Damaged("%s cannot be read from byte %d, at entry %d", path, walk.end, info.BaseIndex+walk.entries)
}

// readTail counts the entries in the segment that takes appends.
func (e *examination) readTail(path string, info types.SegmentInfo) (entries uint64, err error) {
	walk, err := walkSegment(e.Files, path)
	if errors.Is(err, fs.ErrNotExist) { // raft-wal lists a segment before it makes the file
		e.suspect(fmt.Errorf("%s is missing", path))
		return 0, nil
	}
	if err != nil || walk.marked || walk.indexStart != 0 {
		return walk.entries, datadir.Blame(err)
	}
	content, err := e.Files.ReadFile(path)
	if err != nil {
		return 0, datadir.Blame(err)
	}
	rest, cut := content[walk.end:], walk.size < int64(info.SizeLimit)
	switch {
	case holdsAppend(rest) || cut && !e.Sealed && walk.size > 0: // format 1 has no mark to say how much was cut
		return 0, brokenSegment(path, walk, info)
	case e.Sealed || cut || len(bytes.TrimLeft(rest, "\x00")) > 0: // format 1 ends in zeros
		e.suspect(fmt.Errorf("the last append to %s is torn", path))
	}
	return walk.entries, nil
}

func (e *examination) readEntries() error {
	next := e.first
	for entry := range Salvage(e.Config, e.first) {
		if next = entry.Index + 1; next > e.last {
			break
		}
	}
	if e.last > 0 && next <= e.last {
		return datadir.Damaged("entry %d of the log in %s is missing, or does not match its checksum", next, e.Dir)
	}
	return nil
}

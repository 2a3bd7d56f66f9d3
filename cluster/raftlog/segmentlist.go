package raftlog

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"sync/atomic"

	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/types"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// segmentList is raft-wal's list of its segments, with a checksum added.
type segmentList struct {
	config   Config
	rotation *rotation

	writing wait.Slot // held to write the file, and to scrub it
	file    listFile
	written []byte
	listed  atomic.Pointer[[]types.SegmentInfo]
}

// listFile is where the list is kept.
type listFile interface {
	// read returns nil from a new file.
	read() ([]byte, error)
	write(sealed []byte) error
	// scrub checks all of the file but the list's own text.
	scrub() error
	io.Closer
}

func (c Config) listPath() string {
	if c.Files.Native() {
		return filepath.Join(walDir(c.Dir), metadb.FileName)
	}
	return filepath.Join(walDir(c.Dir), plainListName)
}

func (l *segmentList) Load(string) (state types.PersistentState, err error) {
	switch {
	case l.file != nil:
	case l.config.Files.Native():
		l.file, err = openBoltList(l.config.listPath())
	default:
		l.file = plainList{l.config.Files, l.config.listPath()}
	}
	if err == nil {
		l.written, err = l.file.read()
	}
	if err == nil {
		state, err = unsealList(l.written)
	}
	l.listed.Store(new(state.Segments))
	return state, err
}

func unsealList(text []byte) (state types.PersistentState, err error) {
	if text != nil {
		_, err = datadir.Unseal(text, &state)
	}
	return state, err
}

// CommitState reports its own failure. If that comes as a segment fills, raft-wal only logs it.
func (l *segmentList) CommitState(state types.PersistentState) error {
	l.writing.Acquire()
	defer l.writing.Release()
	text, err := datadir.Seal(state)
	if err == nil {
		err = l.config.Disk.Time(func() error { return guarded(func() error { return l.file.write(text) }) })
	}
	if err != nil {
		l.config.Failed(l.config.unwritable(err))
		l.rotation.end()
		return err
	}
	l.written = text
	l.listed.Store(&state.Segments)
	return nil
}

// The ballot is kept apart, so raft-wal is never asked for its stable store.
func (*segmentList) GetStable([]byte) ([]byte, error) { return nil, errors.ErrUnsupported }
func (*segmentList) SetStable(_, _ []byte) error      { return errors.ErrUnsupported }

func (l *segmentList) Close() error {
	if l.file == nil {
		return nil
	}
	return l.file.Close()
}

func (l *segmentList) segments() []types.SegmentInfo { return *l.listed.Load() }

// verify compares the list on disk with the one that was written.
func (l *segmentList) verify() error {
	l.writing.Acquire()
	defer l.writing.Release()
	if err := l.file.scrub(); err != nil {
		return err
	}
	return datadir.Blame(wrap(l.config.listPath(), guarded(func() error {
		text, err := l.file.read()
		if err == nil && !bytes.Equal(text, l.written) {
			return errors.New("its list of segments is not as this node wrote it")
		}
		return err
	})))
}

// readSegmentList reads a closed list. Format 1 has no checksum, so it is also checked against
// itself, and the segments check the rest.
func readSegmentList(config Config) (state types.PersistentState, err error) {
	read := config.Files.ReadFile
	if config.Files.Native() {
		read = readBoltList
	}
	text, err := read(config.listPath())
	if err == nil {
		state, err = unsealList(text)
	}
	for i, info := range state.Segments {
		follows := i == 0 || info.BaseIndex == state.Segments[i-1].MaxIndex+1 && info.MinIndex == info.BaseIndex
		if !follows || info.BaseIndex == 0 || info.MinIndex < info.BaseIndex || info.ID >= state.NextSegmentID ||
			info.Codec != wal.CodecBinaryV1 || info.SealTime.IsZero() != (i == len(state.Segments)-1) ||
			info.SizeLimit == 0 || info.SizeLimit > segmentBytes {
			return state, errors.New("its list of segments does not add up")
		}
	}
	return state, err
}

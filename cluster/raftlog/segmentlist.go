package raftlog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync"

	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/types"
	"go.etcd.io/bbolt"

	"github.com/sluicemq/sluice/cluster/datadir"
)

// segmentList is raft-wal's list of its segments. It is kept where raft-wal keeps it, with a checksum added.
type segmentList struct {
	// BoltMetaDB makes the file in a way that survives a crash, and is then closed. Its stable store is not used.
	metadb.BoltMetaDB
	config Config

	writing sync.Mutex // held to write, and to read the file from outside Bolt
	db      *bbolt.DB
	opened  os.FileInfo
	state   types.PersistentState
	written []byte
}

func (l *segmentList) Load(dir string) (_ types.PersistentState, err error) {
	if l.db == nil {
		err = l.open(dir)
	}
	if err == nil {
		l.state, l.written, err = storedList(l.db)
	}
	return l.state, err
}

func (l *segmentList) open(dir string) (err error) {
	path := filepath.Join(dir, metadb.FileName)
	_, err = l.BoltMetaDB.Load(dir)
	if err = errors.Join(err, l.BoltMetaDB.Close()); err == nil {
		l.opened, err = os.Stat(path)
	}
	if err == nil {
		l.db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: boltLockTimeout})
	}
	return err
}

// storedList returns the list and its text, which are empty in a new file.
func storedList(db *bbolt.DB) (state types.PersistentState, text []byte, err error) {
	err = db.View(func(tx *bbolt.Tx) (err error) {
		if text = bytes.Clone(tx.Bucket([]byte(metadb.MetaBucket)).Get([]byte(metadb.MetaKey))); text != nil {
			_, err = datadir.Unseal(text, &state)
		}
		return err
	})
	return state, text, err
}

// CommitState reports its own failure. If that comes as a segment fills, raft-wal only logs it.
func (l *segmentList) CommitState(state types.PersistentState) error {
	text, err := datadir.Seal(state)
	if err != nil {
		return err
	}
	put := func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte(metadb.MetaBucket)).Put([]byte(metadb.MetaKey), text)
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.config.Disk.Time(func() error { return guarded(func() error { return l.db.Update(put) }) }); err != nil {
		l.config.Failed(l.config.unwritable(err))
		return err
	}
	l.state, l.written = state, text
	return nil
}

func (l *segmentList) Close() error {
	if l.db == nil {
		return nil
	}
	return l.db.Close()
}

func (l *segmentList) segments() []types.SegmentInfo {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.state.Segments
}

// verify compares the list on disk with the one that was written.
func (l *segmentList) verify() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	path := filepath.Join(walDir(l.config.Dir), metadb.FileName)
	if err := scrubBolt(path, l.opened, true); err != nil {
		return err
	}
	return datadir.Blame(wrap(path, guarded(func() error {
		_, text, err := storedList(l.db)
		if err == nil && !bytes.Equal(text, l.written) {
			return errors.New("its list of segments is not as this node wrote it")
		}
		return err
	})))
}

// readSegmentList reads a closed list. Format 1 has no checksum, so it is also checked against
// itself, and the segments check the rest.
func readSegmentList(path string) (state types.PersistentState, err error) {
	err = guarded(func() error {
		db, err := bbolt.Open(path, 0, readOnly())
		if err != nil {
			return err
		}
		defer db.Close()
		state, _, err = storedList(db)
		return err
	})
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

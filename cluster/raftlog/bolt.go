package raftlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

const (
	// boltMapBytes spares Bolt from remapping as it grows, which stops readers.
	boltMapBytes = 1 << 30
	// boltDeleteChunk bounds how long a deletion keeps Bolt's only write lock from appends.
	boltDeleteChunk = 256
	boltLockTimeout = time.Second
)

func boltPath(dir string) string { return filepath.Join(dir, "raft.db") }

// boltFile holds the ballot and, if the kind is Bolt, the log.
type boltFile struct {
	*raftboltdb.BoltStore
	opened  os.FileInfo
	config  Config
	writing wait.Slot    // held to write, and to read the file from outside Bolt
	reading sync.RWMutex // shared by those who read entries, which are mapped into memory
}

func openBolt(config Config) (*boltFile, error) {
	options := &bbolt.Options{Timeout: boltLockTimeout, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType}
	if config.Kind == Bolt {
		options.InitialMmapSize = boltMapBytes
	}
	store, err := raftboltdb.New(raftboltdb.Options{Path: boltPath(config.Dir), BoltOptions: options, NoSync: faults.NoFsync()})
	if err != nil {
		return nil, err
	}
	opened, err := os.Stat(boltPath(config.Dir))
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return &boltFile{BoltStore: store, config: config, opened: opened}, nil
}

func readOnly() *bbolt.Options { return &bbolt.Options{Timeout: boltLockTimeout, ReadOnly: true} }

func readBolt(dir string) (store *raftboltdb.BoltStore, err error) {
	err = guarded(func() (err error) {
		store, err = raftboltdb.New(raftboltdb.Options{Path: boltPath(dir), BoltOptions: readOnly()})
		return err
	})
	return store, err
}

// guarded turns a panic into an error. Both stores trust their files, and Bolt reads its own
// through a memory map, so that one cut short is a fault of memory.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its structure is broken (%v)", cause)
		}
	}()
	return use()
}

func (b *boltFile) write(transaction func() error) error {
	b.writing.Acquire()
	defer b.writing.Release()
	return b.config.Disk.Time(func() error {
		if err := faults.BoltWrite(b.config.Node); err != nil {
			return err
		}
		return guarded(transaction)
	})
}

var ballotKey = []byte("ballot")

func readBoltBallot(bolt *raftboltdb.BoltStore, config Config) (ballot Ballot, err error) {
	err = guarded(func() error {
		text, err := bolt.Get(ballotKey)
		if errors.Is(err, raftboltdb.ErrKeyNotFound) && !config.Sealed {
			// A part that was never written is zero.
			ballot.Term, _ = bolt.GetUint64([]byte(TermKey))
			ballot.VoteTerm, _ = bolt.GetUint64([]byte(VoteTermKey))
			ballot.Vote, _ = bolt.Get([]byte(VoteKey))
			return nil
		}
		if err == nil {
			_, err = datadir.Unseal(text, &ballot)
		}
		return err
	})
	return ballot, config.unreadableBallot(err)
}

func (b *boltFile) readBallot() (Ballot, error) { return readBoltBallot(b.BoltStore, b.config) }

func (b *boltFile) writeBallot(sealed []byte) error {
	return b.write(func() error { return b.Set(ballotKey, sealed) })
}

func (b *boltFile) scrubBallot() error {
	b.writing.Acquire()
	defer b.writing.Release()
	// The pages of a Bolt log are too many to hold writes up for. Reading its entries walks them.
	if err := scrubBolt(boltPath(b.config.Dir), b.opened, b.config.Kind == WAL); err != nil {
		return err
	}
	_, err := readBoltBallot(b.BoltStore, Config{Dir: b.config.Dir, Sealed: true})
	return err
}

// boltLog keeps the log in the file that holds the ballot.
type boltLog struct{ *boltFile }

// Close leaves the file to its owner.
func (boltLog) Close() error { return nil }

func (b boltLog) GetLog(index uint64, entry *raft.Log) error {
	b.reading.RLock()
	defer b.reading.RUnlock()
	return b.BoltStore.GetLog(index, entry)
}

func (b boltLog) StoreLogs(entries []*raft.Log) error {
	return b.write(func() error { return b.BoltStore.StoreLogs(entries) })
}

// DeleteRange works inwards from the log's end, so that a crash leaves no gap.
func (b boltLog) DeleteRange(from, through uint64) error {
	var first uint64
	err := guarded(func() (err error) {
		b.reading.RLock()
		defer b.reading.RUnlock()
		first, err = b.FirstIndex()
		return err
	})
	for prefix := from <= first; err == nil && from <= through; {
		count := min(boltDeleteChunk, through-from+1)
		start := from
		if prefix {
			from += count
		} else {
			start, through = through-count+1, through-count
		}
		err = b.write(func() error { return b.BoltStore.DeleteRange(start, start+count-1) })
	}
	return err
}

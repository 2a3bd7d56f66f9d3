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

	"github.com/sluicemq/sluice/cluster/faults"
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
	writing sync.Mutex // held to write, and to read the file from outside Bolt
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
	b.writing.Lock()
	defer b.writing.Unlock()
	return b.config.Disk.Time(func() error {
		if err := faults.BoltWrite(b.config.Node); err != nil {
			return err
		}
		return guarded(transaction)
	})
}

// boltLog keeps the log in the file that holds the ballot.
type boltLog struct{ *boltFile }

// Close leaves the file to its owner.
func (boltLog) Close() error { return nil }

func (b boltLog) StoreLogs(entries []*raft.Log) error {
	return b.write(func() error { return b.BoltStore.StoreLogs(entries) })
}

// DeleteRange works inwards from the log's end, so that a crash leaves no gap.
func (b boltLog) DeleteRange(from, through uint64) error {
	var first uint64
	err := guarded(func() (err error) {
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

package raftlog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/types"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/stall"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
)

func walConfig(t *testing.T) Config {
	return Config{Dir: t.TempDir(), Kind: WAL, Disk: new(stall.Gauge), Logger: hclog.NewNullLogger(), Failed: func(err error) { t.Error(err) }}
}

// dyingMeta records nothing once it is dead, like a process that was killed.
type dyingMeta struct {
	metadb.BoltMetaDB
	dead bool
}

func (m *dyingMeta) CommitState(state types.PersistentState) error {
	if m.dead {
		return errors.New("killed")
	}
	return m.BoltMetaDB.CommitState(state)
}

func numbered(index uint64, size int) *raft.Log {
	return &raft.Log{Index: index, Term: 1, Data: bytes.Repeat([]byte{byte(index)}, size)}
}

func TestTheLogTakesAppendsAfterACrashWhileASegmentIsSealed(t *testing.T) {
	const size, smallSegment = 1000, 4500 // the fifth entry fills a segment
	for name, crash := range map[string]struct {
		// before is stored first and trimmed up to trim. Then comes a batch up to through, or
		// if that is 0 a deletion of the last entry.
		before, trim, through uint64
		torn                  bool
		first, last           uint64
	}{
		"full":             {before: 3, through: 5, first: 1, last: 5},
		"full and trimmed": {before: 3, trim: 2, through: 5, first: 3, last: 5},
		"cut short":        {before: 3, first: 1, last: 3},
		"torn":             {before: 3, through: 5, torn: true, first: 1, last: 3},
		"torn when empty":  {through: 5, torn: true},
		"second torn":      {before: 5, trim: 1, through: 10, torn: true, first: 2, last: 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config, meta := walConfig(t), new(dyingMeta)
			dir := filepath.Join(config.Dir, "wal")
			testkit.Must(t, os.Mkdir(dir, 0o700))
			log, err := wal.Open(dir, wal.WithMetaStore(meta), wal.WithSegmentSize(smallSegment), wal.WithLogger(config.Logger))
			testkit.Must(t, err)
			store := func(from, through uint64) {
				var batch []*raft.Log
				for index := from; index <= through; index++ {
					entry := numbered(index, size)
					entry.Extensions = sealOf(entry, inLog)
					batch = append(batch, entry)
				}
				testkit.Must(t, log.StoreLogs(batch))
			}
			store(1, crash.before)
			if crash.trim > 0 {
				testkit.Must(t, log.DeleteRange(1, crash.trim)) // which also waits for a rotation
			}
			meta.dead = true
			if crash.through > 0 {
				store(crash.before+1, crash.through)
			} else if log.DeleteRange(crash.before, crash.before) == nil {
				t.Fatal("the deletion was recorded")
			}
			testkit.Must(t, log.Close())
			if crash.torn {
				tear(t, dir, numbered(crash.through, size).Data)
			}

			for last := crash.last; last < crash.last+2; last++ {
				s := open(t, config)
				testkit.Must(t, s.StoreLog(numbered(last+1, size)))
				first, _ := s.FirstIndex()
				if first != max(crash.first, 1) {
					t.Errorf("the log starts at %d, want %d", first, crash.first)
				}
				for index := first; index <= last+1; index++ {
					var got raft.Log
					if err := s.read(index, &got); err != nil || !bytes.Equal(got.Data, numbered(index, size).Data) {
						t.Errorf("entry %d is not as it was stored (%v)", index, err)
					}
				}
				testkit.Must(t, s.Close())
			}
		})
	}
}

// tear zeroes some data in the last segment, as if its sectors had not reached the disk.
func tear(t *testing.T, dir string, data []byte) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*.wal"))
	testkit.Must(t, err)
	path := paths[len(paths)-1]
	content, err := os.ReadFile(path)
	testkit.Must(t, err)
	content = bytes.Replace(content, data, make([]byte, len(data)), 1)
	testkit.Must(t, os.WriteFile(path, content, 0o600))
}

func TestFullSegmentsKeepNoWriteBuffers(t *testing.T) {
	const size, count = 4 << 20, 4 * segmentBytes / (4 << 20)
	log, err := openWAL(walConfig(t))
	testkit.Must(t, err)
	defer log.Close()
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	for index := uint64(1); index <= count; index++ {
		testkit.Must(t, log.StoreLog(numbered(index, size)))
	}
	if kept := heap() - before; kept > size {
		t.Errorf("four full segments keep %d bytes in memory", kept)
	}
	for index := uint64(1); index <= count; index++ {
		var got raft.Log
		if err := log.GetLog(index, &got); err != nil || !bytes.Equal(got.Data, numbered(index, size).Data) {
			t.Errorf("entry %d is not as it was stored (%v)", index, err)
		}
	}
}

// raft-wal would have them wait on its mutex, and fake time would stand still.
func TestWritersWaitForATrimAndARotationInFakeTime(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const size, count = 2 << 20, 10 // which fill one segment
		s := open(t, memoryConfig(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(errorfs.Op) error {
			time.Sleep(time.Millisecond)
			return nil
		}))))
		trimmed := make(chan error, 1)
		for index := uint64(1); index <= count; index++ {
			testkit.Must(t, s.StoreLog(numbered(index, size)))
			if index == 2 {
				go func() { trimmed <- s.DeleteRange(1, 1) }()
			}
		}
		testkit.Must(t, <-trimmed)
		testkit.Equal(t, "segments", len(segmentFiles(s.config)), 2)
		var got raft.Log
		testkit.Must(t, errors.Join(s.read(2, &got), s.Close()))
	})
}

func TestAFullDiskAtTheNextSegmentIsNotTakenForDamage(t *testing.T) {
	files, failures := memdisk.New(), make(chan error, 8)
	config := memoryConfig(t, files)
	config.Failed = func(err error) { failures <- err }
	var filling atomic.Bool
	files.Before = func(op memdisk.Op, path string) {
		if filling.Load() && op == memdisk.Name && filepath.Ext(path) == ".wal" {
			files.Fill(0)
		}
	}
	s := open(t, config)
	defer s.Close()
	filling.Store(true)
	s.CutAfter(1) // so the first append ends its segment
	testkit.Must(t, s.StoreLog(numbered(1, 10)))
	if s.StoreLog(numbered(2, 10)) == nil {
		t.Fatal("a full disk took an entry")
	}
	if first := <-failures; !errors.Is(first, syscall.ENOSPC) || errors.Is(first, datadir.ErrDamaged) {
		t.Errorf("the first failure is %v", first)
	}
}

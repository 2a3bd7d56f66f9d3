package raftlog

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/internal/testkit"
)

func onBoth(t *testing.T, test func(*testing.T, Config)) {
	t.Parallel()
	for _, kind := range []string{WAL, Bolt} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, Config{Dir: t.TempDir(), Kind: kind, Logger: hclog.NewNullLogger(), Failed: func(err error) { t.Error(err) }})
		})
	}
}

// onEvery adds raft-wal in memory.
func onEvery(t *testing.T, test func(*testing.T, Config)) {
	onBoth(t, test)
	t.Run("memory", func(t *testing.T) {
		t.Parallel()
		test(t, memoryConfig(t, vfs.NewMem()))
	})
}

func memoryConfig(t *testing.T, files vfs.FS) Config {
	config := walConfig(t)
	config.Files = disk.On(files)
	return config
}

func open(t *testing.T, config Config) *Store {
	t.Helper()
	s, err := Open(config)
	testkit.Must(t, err)
	return s
}

func TestTheLogMatchesAModelThroughAppendsDeletionsAndRestarts(t *testing.T) {
	onEvery(t, func(t *testing.T, config Config) {
		s, random := open(t, config), rand.New(rand.NewPCG(1, 1))
		var model []*raft.Log
		next := uint64(1)
		for term := uint64(1); term <= 80; term++ {
			switch roll, cut := random.IntN(10), random.IntN(len(model)+1); {
			case roll < 5 || cut == len(model):
				count := 1 + random.IntN(2*boltDeleteChunk)
				for range count {
					model = append(model, &raft.Log{Index: next, Term: term, Data: bytes.Repeat([]byte{byte(next + term)}, random.IntN(50))})
					next++
				}
				testkit.Must(t, s.StoreLogs(model[len(model)-count:]))
			case roll == 5:
				testkit.Must(t, s.DeleteRange(0, model[cut].Index))
				model = model[cut+1:]
			case roll == 6:
				testkit.Must(t, s.DeleteRange(model[cut].Index, next-1))
				next, model = model[cut].Index, model[:cut]
			case roll == 7: // as after a snapshot is installed
				testkit.Must(t, s.DeleteRange(model[0].Index, next-1))
				next, model = next+1000, nil
			default:
				testkit.Must(t, s.Close())
				s = open(t, config)
			}
			var weight int64
			var got raft.Log
			for _, want := range model {
				weight += int64(len(want.Data)) + entryOverhead
				if err := s.GetLog(want.Index, &got); err != nil || got.Term != want.Term || !bytes.Equal(got.Data, want.Data) {
					t.Fatalf("step %d: got %+v (%v), want %+v", term, got, err, want)
				}
			}
			if s.Weight(0, next) != weight || s.IndexBefore(weight) != 0 {
				t.Fatalf("step %d: weight %d, want %d", term, s.Weight(0, next), weight)
			}
			for _, absent := range []uint64{next, next - uint64(len(model)) - 1} {
				if err := s.GetLog(absent, &got); err != raft.ErrLogNotFound { //nolint:errorlint // as Raft compares it
					t.Fatalf("step %d: entry %d gave %v", term, absent, err)
				}
			}
		}
		testkit.Must(t, s.Close())
	})
}

func TestTheCacheIsBoundedInBytesAndWhatLeftItIsChecked(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		var failure error
		config.Failed = func(err error) { failure = err }
		s := open(t, config)
		defer s.Close()
		data := make([]byte, largeBytes)
		for index := uint64(1); index <= 3; index++ {
			testkit.Must(t, s.StoreLog(&raft.Log{Index: index, Term: 1, Data: data}))
		}
		var got raft.Log
		if s.tail.cached(2, &got) || !s.tail.cached(3, &got) {
			t.Error("the cache does not hold exactly the newest entry")
		}
		testkit.Must(t, s.GetLog(1, &got))
		got.Data[7] ^= 1
		testkit.Must(t, os.WriteFile(s.large.path(1), got.Data, 0o600))
		if err := s.GetLog(1, &got); !errors.Is(err, datadir.ErrDamaged) || !errors.Is(failure, datadir.ErrDamaged) {
			t.Errorf("a flipped bit gave %v, and the node heard %v", err, failure)
		}
		testkit.Must(t, s.DeleteRange(1, s.IndexBefore(largeBytes)))
		if left, _ := filepath.Glob(filepath.Join(s.large.dir, "*")); len(left) != 1 {
			t.Errorf("files after a trim: %v", left)
		}
	})
}

package snapshot

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
)

func newStore(t testing.TB) *Store {
	return reopen(t, Config{Dir: t.TempDir(), Examiner: plainFiles{}, Damaged: func(error) {}, Refused: func(error) {}})
}

func reopen(t testing.TB, config Config) *Store {
	s, err := Open(config)
	testkit.Must(t, err)
	testkit.Must(t, s.Tidy())
	return s
}

// plainFiles takes the word "rot" for a failed checksum, and the length of a file for an index.
type plainFiles struct{}

func (plainFiles) VerifyFile(path string) error {
	content, err := os.ReadFile(path)
	if bytes.Contains(content, []byte("rot")) {
		return errors.New(path + " has rotted")
	}
	return err
}

func (plainFiles) Holds(dir string) (uint64, error) {
	content, err := os.ReadFile(filepath.Join(dir, "index"))
	return uint64(len(content)), err
}

func create(t testing.TB, s *Store, index uint64) *Sink {
	sink, err := s.Create(raft.SnapshotVersionMax, index, 1, raft.Configuration{}, 1, nil)
	testkit.Must(t, err)
	return sink.(*Sink)
}

func checkpoint(t testing.TB, s *Store, index uint64, content string) *Sink {
	sink := create(t, s, index)
	testkit.Must(t, sink.Checkpoint(func(dir string) (uint64, error) {
		return index + 1, errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "index"), make([]byte, index+1), 0o600),
			os.WriteFile(filepath.Join(dir, "data"), []byte(content), 0o600), os.WriteFile(filepath.Join(dir, "empty"), nil, 0o600))
	}))
	return sink
}

func sampleStream(t testing.TB) []byte {
	s := newStore(t)
	testkit.Must(t, checkpoint(t, s, 5, "state").Close())
	reader, err := s.Read()
	testkit.Must(t, err)
	defer reader.Close()
	stream, err := io.ReadAll(reader)
	testkit.Must(t, err)
	return stream
}

func held(s *Store) int {
	found, _ := os.ReadDir(s.config.Dir)
	return len(found)
}

func TestAnOpenSnapshotOutlivesItsSuccessorAndArrivesWhole(t *testing.T) {
	leader, follower := newStore(t), newStore(t)
	testkit.Must(t, checkpoint(t, leader, 5, "old").Close())
	meta, stream, err := leader.Open(leader.Newest().ID)
	testkit.Must(t, err)
	testkit.Must(t, checkpoint(t, leader, 9, "new").Close())

	sink := create(t, follower, meta.Index)
	size, err := io.Copy(sink, stream)
	testkit.Must(t, errors.Join(err, sink.Close(), sink.Close(), sink.Cancel(), stream.Close(), stream.Close()))
	content, err := os.ReadFile(filepath.Join(follower.filesOf(sink.ID()), "data"))
	if size != meta.Size || string(content) != "old" || follower.Newest().Holds != 6 || held(leader) != 1 {
		t.Errorf("%d of %d bytes gave %q (%v) as %+v; the leader keeps %d snapshots", size, meta.Size, content, err, follower.Newest(), held(leader))
	}
}

func TestOnlyTheNewestFinishedSnapshotSurvives(t *testing.T) {
	s := newStore(t)
	slow := checkpoint(t, s, 3, "overtaken")
	testkit.Must(t, checkpoint(t, s, 7, "kept").Close())
	if slow.Close() == nil {
		t.Error("an older snapshot replaced a newer one")
	}
	cut, stream := create(t, s, 8), sampleStream(t)
	_, err := cut.Write(stream[:len(stream)-1])
	if testkit.Must(t, err); !errors.Is(cut.Close(), ErrDamaged) {
		t.Error("a cut stream was taken")
	}
	checkpoint(t, s, 9, "never closed")
	if s = reopen(t, s.config); s.Newest().Index != 7 || held(s) != 1 {
		t.Errorf("reopened to %+v among %d", s.Newest(), held(s))
	}
}

func TestEveryCutAndEveryFlippedByteIsRefused(t *testing.T) {
	stream := sampleStream(t)
	damaged := [][]byte{append(bytes.Clone(stream), 0)}
	for i := range stream {
		flipped := bytes.Clone(stream)
		flipped[i] ^= 0x10
		damaged = append(damaged, stream[:i], flipped)
	}
	unpack := func(stream []byte) error {
		s := reopen(t, Config{Files: disk.On(vfs.NewMem()), Dir: "snapshots", Examiner: agreeing{holds: 6}})
		_, err := s.unpack(bytes.NewReader(stream), "snapshots/out")
		return err
	}
	testkit.Must(t, unpack(stream))
	for _, each := range damaged {
		if err := unpack(each); !errors.Is(err, ErrDamaged) {
			t.Fatalf("%q gave %v", each, err)
		}
	}
}

// agreeing finds no fault, so that only the stream's own checksums can.
type agreeing struct{ holds uint64 }

func (agreeing) VerifyFile(string) error        { return nil }
func (a agreeing) Holds(string) (uint64, error) { return a.holds, nil }

func FuzzUnpack(f *testing.F) {
	f.Add(sampleStream(f))
	f.Fuzz(func(t *testing.T, stream []byte) {
		parent := t.TempDir()
		_, _ = newStore(t).unpack(bytes.NewReader(stream), filepath.Join(parent, "out"))
		if found, _ := os.ReadDir(parent); len(found) > 1 {
			t.Errorf("files were written outside the directory: %v", found)
		}
	})
}

func TestDamageIsCaughtAtTheSourceAndAgainOnArrival(t *testing.T) {
	large := strings.Repeat("x", summedBytes+1)
	for name, c := range map[string]struct{ file, was, now string }{
		"a large file has rotted": {"data", large, "rot" + large[3:]},
		"a small file differs":    {"data", "state", "stale"},
		"it opens elsewhere":      {"index", "state", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			source := newStore(t)
			var reported error
			source.config.Damaged = func(err error) { reported = err }
			testkit.Must(t, checkpoint(t, source, 5, c.was).Close())
			testkit.Must(t, os.WriteFile(filepath.Join(source.NewestDir(), c.file), []byte(c.now), 0o600))
			var sent []byte
			reader, err := source.Read()
			if err == nil {
				defer reader.Close()
				sent, err = io.ReadAll(reader)
			}
			if !errors.Is(err, datadir.ErrDamaged) || reported == nil || source.Verify() == nil || bytes.Contains(sent, []byte("rot")) {
				t.Errorf("reading gave %v, and the node heard %v", err, reported)
			}
		})
	}

	careless := newStore(t)
	careless.config.Examiner = trusting{}
	for content, holds := range map[string]uint64{"rot": 6, "state": 7} {
		sink := checkpoint(t, careless, 5, content)
		sink.meta.Holds = holds
		testkit.Must(t, sink.Close())
		reader, err := careless.Read()
		testkit.Must(t, err)
		if err := create(t, newStore(t), 5).Unpack(reader); !errors.Is(err, ErrDamaged) {
			t.Errorf("%q, said to hold entry %d, gave %v", content, holds, err)
		}
		testkit.Must(t, reader.Close())
	}
}

type trusting struct{ plainFiles }

func (trusting) VerifyFile(string) error { return nil }

// The log is trimmed to the snapshot that a start has found.
func TestASnapshotThatAStartFindsAfterAKillOutlastsAPowerCut(t *testing.T) {
	on := func(d *memdisk.Disk) *Store { return reopen(t, Config{Files: disk.On(d), Dir: "/snapshots"}) }
	running := memdisk.New()
	s := on(running)
	testkit.Must(t, create(t, s, 5).Close())
	var killed []*memdisk.Disk
	running.Before = func(memdisk.Op, string) { killed = append(killed, running.Fork()) }
	testkit.Must(t, create(t, s, 9).Close())
	for step, d := range killed {
		found := on(d).Newest().Index
		for seed := range uint64(50) {
			cut := d.Fork()
			cut.CutPower(rand.New(rand.NewPCG(seed, 0)), true)
			if left := on(cut).Newest().Index; left < found {
				t.Fatalf("killed at step %d, it found the snapshot at %d, and after a power cut one at %d", step, found, left)
			}
		}
	}
}

package snapshot

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

const (
	metaFile = "meta.json"
	filesDir = "files"
)

// Store keeps the newest snapshot, and older ones for as long as they are being read.
// Each is a numbered directory, complete once it has its meta file.
type Store struct {
	config Config

	committing wait.Slot // one snapshot at a time becomes the newest
	erased     uint64    // for the Meta of the next; it needs committing

	mu      sync.Mutex
	newest  Meta // its ID is empty if there is none
	readers map[string]int
	serial  uint64
	// superseded has the older snapshots that are still on the disk. Those before withdrawn may have gone under their readers.
	superseded map[string]bool
	withdrawn  string
	arrivals   uint64

	received, expected atomic.Int64
}

// Config describes a Store.
type Config struct {
	Files    disk.FS
	Dir      string
	Examiner Examiner
	// Damaged is told of damage that is found in this node's own files as they are sent.
	Damaged func(error)
	// Refused is told why a snapshot that arrived was not kept.
	Refused func(error)
}

// Open finds the newest snapshot, and writes nothing. Tidy comes before the store is written.
func Open(config Config) (*Store, error) {
	found, err := config.Files.List(config.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, datadir.Blame(err)
	}
	s := &Store{config: config, readers: map[string]int{}, superseded: map[string]bool{}}
	for _, name := range found { // in order of serial
		dir := filepath.Join(config.Dir, name)
		if info, err := config.Files.Stat(dir); err == nil && !info.IsDir() {
			continue
		}
		meta, err := s.readMeta(dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		s.serial, _ = strconv.ParseUint(meta.ID, 10, 64) // it is the name that Create gave
		if meta.Index >= s.newest.Index {
			s.newest, s.erased = meta, meta.Erased
		}
	}
	return s, nil
}

// Empty returns a store that holds nothing and must not be written.
func Empty() *Store { return new(Store) }

// Tidy removes what a crash left behind.
func (s *Store) Tidy() error {
	if err := s.config.Files.MkdirAll(s.config.Dir); err != nil {
		return err
	}
	// A process that was killed may have left the newest readable, and not yet durable. Once the
	// older one and the log behind it are gone, a power cut must not take it.
	if err := errors.Join(s.config.Files.Sync(filepath.Join(s.config.Dir, s.newest.ID)), s.config.Files.Sync(s.config.Dir)); err != nil {
		return err
	}
	found, err := s.config.Files.List(s.config.Dir)
	for _, name := range found {
		if name != s.newest.ID {
			err = errors.Join(err, s.remove(name))
		}
	}
	return errors.Join(err, s.config.Files.Sync(filepath.Dir(s.config.Dir)))
}

// Receiving says how many bytes have come of the snapshot that last began to arrive, and of how many.
func (s *Store) Receiving() (received, expected int64) { return s.received.Load(), s.expected.Load() }

// Newest describes the newest snapshot. It is the zero Meta if there is none.
func (s *Store) Newest() Meta {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest
}

// List offers Raft the newest snapshot alone.
func (s *Store) List() ([]*raft.SnapshotMeta, error) {
	if newest := s.Newest(); newest.ID != "" {
		return []*raft.SnapshotMeta{&newest.SnapshotMeta}, nil
	}
	return nil, nil
}

// Open returns a *Reader of the newest snapshot, which supersedes the one asked for if
// they differ.
func (s *Store) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	reader, err := s.Read()
	if err != nil {
		return nil, nil, err
	}
	return &reader.Meta.SnapshotMeta, reader, nil
}

// Read opens the newest snapshot and keeps its files until the Reader is closed.
func (s *Store) Read() (*Reader, error) {
	s.mu.Lock()
	meta := s.newest
	if meta.ID == "" {
		s.mu.Unlock()
		return nil, errors.New("there is no snapshot yet")
	}
	s.readers[meta.ID]++
	s.mu.Unlock()
	reader, err := newReader(s, meta)
	if err != nil {
		return nil, errors.Join(err, s.release(meta.ID))
	}
	return reader, nil
}

func (s *Store) release(id string) error {
	s.mu.Lock()
	s.readers[id]--
	unread := s.readers[id] == 0
	if unread {
		delete(s.readers, id)
	}
	superseded := id != s.newest.ID
	s.mu.Unlock()
	if unread && superseded {
		return s.remove(id)
	}
	return nil
}

// Create starts a snapshot and returns its *Sink.
func (s *Store) Create(version raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	s.mu.Lock()
	s.serial++
	id := fmt.Sprintf("%012d", s.serial)
	s.mu.Unlock()
	if err := s.config.Files.Mkdir(filepath.Join(s.config.Dir, id)); err != nil {
		return nil, s.report(err)
	}
	return &Sink{store: s, meta: Meta{SnapshotMeta: raft.SnapshotMeta{
		Version: version, ID: id, Index: index, Term: term,
		Configuration: configuration, ConfigurationIndex: configurationIndex,
	}}}, nil
}

// commit makes a finished snapshot the newest.
func (s *Store) commit(meta Meta, arrived bool) error {
	s.committing.Acquire()
	defer s.committing.Release()
	if newest := s.Newest(); meta.Index < newest.Index {
		return fmt.Errorf("the snapshot at entry %d was overtaken by one at %d", meta.Index, newest.Index)
	}
	if !arrived {
		meta.Erased = s.erased
	}
	text, err := datadir.Seal(meta)
	if err != nil {
		return err
	}
	if err := s.config.Files.WriteFile(filepath.Join(s.config.Dir, meta.ID, metaFile), text); err != nil {
		return err
	}
	if err := s.config.Files.Sync(s.config.Dir); err != nil {
		return err
	}
	s.mu.Lock()
	old := s.newest.ID
	s.newest, s.erased = meta, meta.Erased
	if arrived {
		s.arrivals++
	}
	if old != "" {
		s.superseded[old] = true
	}
	unread := s.readers[old] == 0
	s.mu.Unlock()
	if old != "" && unread {
		_ = s.remove(old) // the new snapshot stands regardless, and Open tries again
	}
	return nil
}

func (s *Store) filesOf(id string) string { return filepath.Join(s.config.Dir, id, filesDir) }

// remove takes the meta file first, so that a crash cannot leave part of a snapshot
// looking whole.
func (s *Store) remove(id string) error {
	files, dir := s.config.Files, filepath.Join(s.config.Dir, id)
	if err := errors.Join(files.RemoveAll(filepath.Join(dir, metaFile)), files.RemoveAll(dir)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.superseded, id)
	return nil
}

// NewestDir holds the newest snapshot's files.
func (s *Store) NewestDir() string { return s.filesOf(s.Newest().ID) }

package raftlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/internal/wait"
	"github.com/sluicemq/sluice/cluster/stall"
)

// The kinds of log store.
const (
	WAL  = "wal"
	Bolt = "bolt"
)

type backend interface {
	raft.LogStore
	io.Closer
}

// Store is a raft.LogStore. Reading never waits for a write to reach the disk.
type Store struct {
	config  Config
	backend backend
	large   largeEntries
	mark    *mark

	voting     wait.Slot // the ballot changes one step at a time
	ballotFile ballotFile
	ballot     atomic.Pointer[Ballot]

	deleting  wait.Slot
	deletions atomic.Uint64 // odd during one
	tail      tail
}

// Config describes a Store.
type Config struct {
	// Files must be the machine's own for the kind Bolt.
	Files disk.FS
	Dir   string
	// Kind is WAL or Bolt.
	Kind string
	// Sealed says that the log has been opened in format 2, which gave it a mark, a sealed ballot
	// and the ends of its segments. Without it the log is new, or of format 1.
	Sealed bool
	// Node is the name by which a fault plan knows this disk.
	Node string
	// Disk, if set, times the writes.
	Disk *stall.Gauge
	// Failed is told of each failure of the disk, which Raft would only log and try again.
	Failed func(error)
	Logger hclog.Logger
}

// Check refuses a log that cannot be kept on its Files. That is a mistake, and no damage.
func (c Config) Check() error {
	switch {
	case !c.Files.Native() && c.Kind == Bolt:
		return fmt.Errorf("the %s log store maps its file into memory, so it needs the machine's own file system; use %s", Bolt, WAL)
	case !c.Files.Native() && c.Files.Exists(boltPath(c.Dir)):
		return fmt.Errorf("the log in %s was made on the machine's own file system, and opens on no other", c.Dir)
	case c.Files.Native() && c.Files.Exists(plainBallotPath(c.Dir)):
		return fmt.Errorf("the log in %s was made on another file system, and does not open on the machine's own", c.Dir)
	}
	return nil
}

// Open opens the log, drops a torn end, and forgets that there was one. Examine comes first.
func Open(config Config) (*Store, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	config.Disk = cmp.Or(config.Disk, new(stall.Gauge))
	s := &Store{config: config, large: config.large()}
	if err := guarded(s.open); err != nil {
		return nil, errors.Join(datadir.Blame(fmt.Errorf("opening the log in %s: %w", config.Dir, err)), s.Close())
	}
	return s, nil
}

func (s *Store) open() error {
	files, dir := s.config.Files, s.config.Dir
	if err := files.MkdirAll(s.large.dir); err != nil {
		return err
	}
	if err := syncFiles(files, dir); err != nil {
		return err
	}
	if files.Native() {
		bolt, err := openBolt(s.config)
		if err != nil {
			return err
		}
		s.ballotFile, s.backend = bolt, boltLog{bolt}
	} else {
		s.ballotFile = plainBallot{s.config}
	}
	if s.config.Kind == WAL {
		log, err := openWAL(s.config)
		if err != nil {
			return err
		}
		s.backend = log
	}
	if err := errors.Join(files.Sync(dir), files.Sync(filepath.Dir(dir)), s.scan()); err != nil {
		return err
	}
	ballot, err := s.ballotFile.readBallot()
	if err != nil {
		return err
	}
	s.ballot.Store(&ballot)
	earlier, _ := readMark(s.config) // Examine has judged it
	index, term := s.Last()
	if s.mark, err = newMark(s.config, earlier, index, term, ballot.Term); err != nil {
		return err
	}
	return s.ChangeBallot(func(b *Ballot) { b.Term = max(b.Term, earlier.CurrentTerm, term) })
}

func (s *Store) scan() error {
	first, err := s.backend.FirstIndex()
	if err != nil {
		return err
	}
	last, err := s.backend.LastIndex()
	if err != nil {
		return err
	}
	for index := max(first, 1); index <= last; index++ {
		var entry raft.Log
		if err := s.read(index, &entry); err != nil {
			return s.damaged(index, err)
		}
		s.tail.push(&entry)
	}
	return s.large.keep(first, last)
}

// Close closes the files.
func (s *Store) Close() (err error) {
	if s.mark != nil {
		err = errors.Join(s.mark.file.Sync(), s.mark.file.Close())
	}
	if s.backend != nil {
		err = errors.Join(err, s.backend.Close())
	}
	if s.ballotFile != nil {
		err = errors.Join(err, s.ballotFile.Close())
	}
	return err
}

// IsMonotonic makes Raft empty the log after installing a snapshot, not leave a gap in it.
func (*Store) IsMonotonic() bool { return true }

// FirstIndex is 0 if the log is empty.
func (s *Store) FirstIndex() (uint64, error) {
	first, _ := s.tail.bounds()
	return first, nil
}

// LastIndex is 0 if the log is empty.
func (s *Store) LastIndex() (uint64, error) {
	_, last := s.tail.bounds()
	return last, nil
}

// Last returns the index and term of the last entry, or zeros.
func (s *Store) Last() (index, term uint64) { return s.tail.last() }

// Weight is the bytes held in entries after one index, up to and including another.
func (s *Store) Weight(after, through uint64) int64 { return s.tail.weight(after, through) }

// IndexBefore returns the highest index that has at least weight bytes after it, or 0.
func (s *Store) IndexBefore(weight int64) uint64 { return s.tail.indexBefore(weight) }

// GetLog reads an entry. Its data is shared and must not be altered.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	if s.tail.cached(index, entry) {
		return nil
	}
	if !s.tail.holds(index) {
		return raft.ErrLogNotFound
	}
	err := s.read(index, entry)
	if err == nil {
		return nil
	}
	if !s.tail.holds(index) { // deleted while we read
		return raft.ErrLogNotFound
	}
	return s.fail(s.damaged(index, err))
}

func (s *Store) read(index uint64, entry *raft.Log) error {
	return readEntry(s.backend, s.large, index, entry)
}

// StoreLog appends an entry durably.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends entries durably, with one sync.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	sealed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		stored := &raft.Log{Index: entry.Index, Term: entry.Term, Type: entry.Type}
		if len(entry.Data) < largeBytes {
			stored.Data, stored.Extensions = entry.Data, sealOf(entry, inLog)
		} else {
			if err := s.config.Disk.Time(func() error { return s.large.write(entry) }); err != nil {
				return s.fail(s.config.unwritable(err))
			}
			stored.Extensions = sealOf(entry, inFile)
		}
		sealed[i] = stored
	}
	err := s.backend.StoreLogs(sealed)
	if err == nil {
		err = s.config.Disk.Time(func() error { return s.mark.appended(entries) })
	}
	if err != nil {
		return s.fail(s.config.unwritable(err))
	}
	for _, entry := range entries {
		s.tail.push(entry)
	}
	return nil
}

// DeleteRange removes a prefix or a suffix of the log, both ends included.
func (s *Store) DeleteRange(from, through uint64) error {
	s.deleting.Acquire()
	defer s.deleting.Release()
	first, last := s.tail.bounds()
	from, through = max(from, first), min(through, last)
	if from > through || last == 0 {
		return nil
	}
	s.deletions.Add(1)
	defer s.deletions.Add(1)
	if through == last {
		kept := from - 1
		if from == first {
			kept = 0
		}
		if err := s.config.Disk.Time(func() error { return s.mark.retreat(kept) }); err != nil {
			return s.fail(s.config.unwritable(err))
		}
	}
	s.tail.drop(from, through)
	if err := errors.Join(s.backend.DeleteRange(from, through), s.large.drop(from, through)); err != nil {
		return s.fail(s.config.unwritable(err))
	}
	return nil
}

func (s *Store) fail(err error) error {
	s.config.Failed(err)
	return err
}

func (s *Store) damaged(index uint64, cause error) error {
	return datadir.Blame(fmt.Errorf("entry %d of the log in %s: %w", index, s.config.Dir, cause))
}

func (c Config) unwritable(cause error) error {
	return datadir.Blame(fmt.Errorf("cannot write the log in %s: %w", c.Dir, cause))
}

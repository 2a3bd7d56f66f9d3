package snapshot

import (
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"path/filepath"
	"reflect"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/internal/defence"
)

// summedBytes is the size up to which a file's checksum is kept in the meta file. A larger one
// is shared with the state, and reading it would make a snapshot cost as much as a copy.
const summedBytes = 256 << 10

// Examiner knows the files that a state machine writes. It changes none of them.
type Examiner interface {
	// VerifyFile checks a file against the checksums that were written into it.
	VerifyFile(path string) error
	// Holds opens a checkpoint, and returns the last entry that it reflects.
	Holds(dir string) (uint64, error)
}

// Meta describes a snapshot.
type Meta struct {
	raft.SnapshotMeta
	// Holds is the last entry that the files reflect. It may be past Index, because the
	// machine goes on while it is checkpointed, or before it, if only Raft's own entries follow.
	Holds uint64
	// Erased is the last entry up to which this node had erased purged messages from all its files. It is
	// kept here because it is true of these files and their successors, and not of a snapshot that arrives.
	Erased uint64 `json:",omitempty"`
	// Files is empty in format 1.
	Files []storedFile
}

type storedFile struct {
	file
	Sum uint32 `json:"sum,omitempty"`
}

func (s *Store) readMeta(dir string) (meta Meta, err error) {
	path := filepath.Join(dir, metaFile)
	text, err := s.config.Files.ReadFile(path)
	if err == nil {
		_, err = datadir.Unseal(text, &meta)
	}
	if err == nil && meta.ID != filepath.Base(dir) {
		err = errors.New("it describes another snapshot")
	}
	if err != nil {
		return meta, datadir.Blame(fmt.Errorf("%s: %w", path, err))
	}
	return meta, nil
}

func (s *Store) describe(dir string) (files []storedFile, err error) {
	found, err := s.config.Files.List(dir)
	for _, name := range found {
		info, err := s.config.Files.Stat(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		stored := storedFile{file: file{name, info.Size()}}
		if stored.Size <= summedBytes {
			content, err := s.config.Files.ReadFile(filepath.Join(dir, stored.Name))
			if err != nil {
				return nil, err
			}
			stored.Sum = crc32.Checksum(content, castagnoli)
		}
		files = append(files, stored)
	}
	return files, err
}

// listFiles returns a snapshot's files, if they are all there and as they were when it was made.
func (s *Store) listFiles(meta Meta) ([]storedFile, error) {
	dir := s.filesOf(meta.ID)
	found, err := s.describe(dir)
	if err != nil || defence.Without(defence.Verification) {
		return found, datadir.Blame(err)
	}
	if len(meta.Files) == 0 {
		return found, datadir.Blame(verifyHolds(s.config.Examiner, dir, meta.Holds))
	}
	present := map[storedFile]bool{}
	for _, each := range found {
		present[each] = true
	}
	for _, each := range meta.Files {
		if !present[each] {
			return nil, datadir.Damaged("%s is missing, or not as it was written", filepath.Join(dir, each.Name))
		}
	}
	return meta.Files, nil
}

func verifyHolds(examiner Examiner, dir string, claimed uint64) error {
	holds, err := examiner.Holds(dir)
	if err == nil && holds != claimed {
		err = fmt.Errorf("the state in %s opens at entry %d, and should at %d", dir, holds, claimed)
	}
	return err
}

// Check looks at the newest snapshot's list of files, without reading the large ones.
func (s *Store) Check() error {
	newest := s.Newest()
	if newest.ID == "" {
		return nil
	}
	_, err := s.listFiles(newest)
	return err
}

// Scrub checks the newest snapshot in steps, with verify for each file, and yields the outcome of
// each. It ends if the snapshot is superseded, so as not to keep its files on the disk.
func (s *Store) Scrub(verify func(path string) error) iter.Seq[error] {
	return func(yield func(error) bool) {
		newest := s.Newest()
		if newest.ID == "" {
			return
		}
		step := func(err error) bool { return s.Newest().ID == newest.ID && yield(datadir.Blame(err)) }
		dir := filepath.Join(s.config.Dir, newest.ID)
		stored, err := s.readMeta(dir)
		if err == nil && !reflect.DeepEqual(stored, newest) {
			err = fmt.Errorf("%s is not as this node wrote it", filepath.Join(dir, metaFile))
		}
		if !step(err) {
			return
		}
		files, err := s.listFiles(newest)
		if !step(err) {
			return
		}
		for _, each := range files {
			if !step(verify(filepath.Join(s.filesOf(newest.ID), each.Name))) {
				return
			}
		}
		step(verifyHolds(s.config.Examiner, s.filesOf(newest.ID), newest.Holds))
	}
}

// Verify reads all of the newest snapshot.
func (s *Store) Verify() error {
	for err := range s.Scrub(s.config.Examiner.VerifyFile) {
		if err != nil && !defence.Without(defence.Verification) {
			return err
		}
	}
	return nil
}

// report passes on a failure to read this node's own snapshot.
func (s *Store) report(err error) error {
	if err = datadir.Blame(err); errors.Is(err, datadir.ErrDamaged) {
		s.config.Damaged(err)
	}
	return err
}

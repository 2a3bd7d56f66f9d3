package raftlog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"path/filepath"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

const (
	// pageBytes of earlier appends are written again with an append, and can be torn with it.
	pageBytes = 4 << 10
	// leastEntryBytes is the room that an empty entry takes on disk.
	leastEntryBytes = 40
)

// extent is how far the log has come. Its fields are stored in this order.
type extent struct {
	// Index and Term are of the last entry that was synced.
	Index, Term uint64
	// Before is the last entry of the append before, and Floor the last that no tear can touch.
	Before, Floor uint64
	CurrentTerm   uint64
	// Committed is the last entry that is known to be.
	Committed uint64
}

// mark keeps the extent in a file beside the log's directory, so that a log that has lost its end
// shows it. It is written after each sync and not synced itself: a power cut may leave it
// behind the log, and never ahead.
type mark struct {
	writing wait.Slot // held for one write to the page cache, and never for a sync
	file    disk.File
	recent  []pastAppend // the appends since Floor
	current atomic.Pointer[extent]
}

type pastAppend struct {
	after uint64
	bytes int
}

func markPath(dir string) string { return filepath.Clean(dir) + ".mark" }

func readMark(config Config) (r extent, err error) {
	data, err := config.Files.ReadFile(markPath(config.Dir))
	if err != nil {
		return r, datadir.Blame(err)
	}
	if _, err := binary.Decode(data, binary.BigEndian, &r); err != nil || string(data) != string(r.encode()) {
		return extent{}, datadir.Damaged("%s does not match its checksum", markPath(config.Dir))
	}
	return r, nil
}

func (r extent) encode() []byte {
	data := make([]byte, 0, 6*8+crc32.Size)
	for _, field := range [...]uint64{r.Index, r.Term, r.Before, r.Floor, r.CurrentTerm, r.Committed} {
		data = binary.BigEndian.AppendUint64(data, field)
	}
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// newMark starts from the log as it was found. Whatever it had lost has been dealt with.
func newMark(config Config, earlier extent, index, term, currentTerm uint64) (*mark, error) {
	m, found := new(mark), extent{index, term, min(earlier.Before, index), min(earlier.Floor, index), currentTerm, min(earlier.Committed, index)}
	m.current.Store(&found)
	err := config.Files.WriteFile(markPath(config.Dir), found.encode())
	if err == nil {
		m.file, err = config.Files.Edit(markPath(config.Dir))
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (m *mark) update(change func(*extent)) error {
	m.writing.Acquire()
	defer m.writing.Release()
	next := *m.current.Load()
	change(&next)
	m.current.Store(&next)
	if faults.NoFsync() { // a disk that lies loses the mark as well
		return nil
	}
	_, err := m.file.WriteAt(next.encode(), 0)
	return err
}

func (m *mark) appended(entries []*raft.Log) error {
	latest := pastAppend{after: entries[0].Index - 1}
	for _, entry := range entries {
		latest.bytes += len(entry.Data) + leastEntryBytes
	}
	return m.update(func(r *extent) {
		exposed := len(m.recent)
		for bytes := 0; exposed > 0 && bytes < pageBytes; bytes += m.recent[exposed].bytes {
			exposed--
		}
		m.recent = append(m.recent[exposed:], latest)
		last := entries[len(entries)-1]
		r.Index, r.Term, r.Before, r.Floor = last.Index, last.Term, latest.after, m.recent[0].after
	})
}

// retreat comes before the log is cut back to an entry, so that the cut never passes for a loss.
func (m *mark) retreat(index uint64) error {
	err := m.update(func(r *extent) {
		m.recent = nil
		r.Index, r.Term, r.Before, r.Floor, r.Committed = index, 0, index, index, min(r.Committed, index)
	})
	return errors.Join(err, m.file.Sync())
}

// Committed is the last entry of this log that was noted as committed, in any run.
func (s *Store) Committed() uint64 { return s.mark.current.Load().Committed }

// NoteCommitted costs a write, and no sync.
func (s *Store) NoteCommitted(index uint64) error {
	if index <= s.Committed() {
		return nil
	}
	if err := s.mark.update(func(r *extent) { r.Committed = index }); err != nil {
		return s.fail(s.config.unwritable(err))
	}
	return nil
}

// verify reads the mark back. It holds up writes only for a second look, if the first may have met one.
func (m *mark) verify(config Config) error {
	if m.compare(config) == nil {
		return nil
	}
	m.writing.Acquire()
	defer m.writing.Release()
	return m.compare(config)
}

func (m *mark) compare(config Config) error {
	stored, err := readMark(config)
	if err == nil && stored != *m.current.Load() && !faults.NoFsync() {
		return datadir.Damaged("%s is not as this node wrote it", markPath(config.Dir))
	}
	return err
}

package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// tally is a state machine that checks the cluster's promises as it applies. A command is
// its number within its incarnation, from 1, and then any padding.
type tally struct {
	files disk.FS
	file  string

	mu      sync.Mutex
	state   tallyState
	written tallyState // as of the last WriteBack
	// What is local to this node.
	self             group.Incarnation
	proposed         uint64
	losses, restores int
	due              int64
	beforeApply      func(group.Entry) error
	progress         wait.Signal
}

type tallyState struct {
	Position group.Position
	Counts   map[group.Incarnation]uint64
	Ended    []group.Incarnation
	Total    uint64
	Sum      uint32 // of every command and entry time, in order
}

func (s tallyState) clone() tallyState {
	s.Counts, s.Ended = maps.Clone(s.Counts), slices.Clone(s.Ended)
	return s
}

func openTally(files disk.FS, dir string) (*tally, error) {
	m := &tally{files: files, file: filepath.Join(dir, "state"), state: tallyState{Counts: map[group.Incarnation]uint64{}}}
	err := m.read(m.file)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return m, err
}

func (m *tally) read(file string) error {
	text, err := m.files.ReadFile(file)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = tallyState{}
	err = json.Unmarshal(text, &m.state)
	m.written = m.state.clone()
	return err
}

// with runs f under the machine's lock, as the broker would.
func (m *tally) with(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func (m *tally) look() (state tallyState) {
	m.with(func() { state = m.state.clone() })
	return state
}

func (m *tally) Applied() group.Position { return m.look().Position }

func (m *tally) Apply(entry group.Entry) (digest uint32, err error) {
	err = m.apply(entry)
	m.with(func() { digest = m.state.Sum })
	return digest, err
}

func (m *tally) apply(entry group.Entry) error {
	var hook func(group.Entry) error
	if m.with(func() { hook = m.beforeApply }); hook != nil {
		if err := hook(entry); err != nil {
			return err
		}
	}
	defer m.progress.Fire()
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &m.state
	if entry.Index <= s.Position.Index || entry.Time < s.Position.Time {
		return fmt.Errorf("entry %d at %d follows entry %d at %d", entry.Index, entry.Time, s.Position.Index, s.Position.Time)
	}
	s.Position, s.Ended = entry.Position, append(s.Ended, entry.Ended...)
	s.Sum = crc32.Update(s.Sum, crc32.IEEETable, order.AppendUint64(nil, uint64(entry.Time)))
	for _, batch := range entry.Batches {
		if slices.Contains(s.Ended, batch.From) {
			return fmt.Errorf("a batch from incarnation %d follows its end", batch.From)
		}
		count := s.Counts[batch.From]
		for _, command := range batch.Commands {
			if count++; order.Uint64(command) != count {
				return fmt.Errorf("incarnation %d: command %d came in place of %d", batch.From, order.Uint64(command), count)
			}
			s.Sum = crc32.Update(s.Sum, crc32.IEEETable, command)
		}
		s.Counts[batch.From] = count
		s.Total += uint64(len(batch.Commands))
	}
	if entry.Time >= m.due {
		m.due = 0
	}
	return nil
}

func (m *tally) NextDue() (due int64) {
	m.with(func() { due = m.due })
	return due
}

func (m *tally) WriteBack() error {
	m.with(func() { m.written = m.state.clone() })
	return nil
}

func (m *tally) Checkpoint(dir string) (uint64, error) {
	var written tallyState
	m.with(func() { written = m.written })
	text, err := json.Marshal(written)
	if err == nil {
		err = m.files.Mkdir(dir)
	}
	for _, file := range []string{filepath.Join(dir, "tally"), m.file} {
		if err == nil {
			err = m.files.WriteFile(file, text)
		}
	}
	return written.Position.Index, err
}

// Restore leaves the state file alone, as a crash straight after an install would.
func (m *tally) Restore(dir string) error {
	m.with(func() { m.restores++ })
	return m.read(filepath.Join(dir, "tally"))
}

func (m *tally) Scrub(func(string) error) iter.Seq[error] { return slices.Values([]error{}) }

// tallyFiles is the Examiner. A tally's state is one file, and its checkpoint a directory with one.
type tallyFiles struct{ files disk.FS }

func (e tallyFiles) VerifyFile(path string) error { return (&tally{files: e.files}).read(path) }

func (tallyFiles) TornWrite(string) error { return nil }

func (tallyFiles) Files(string) ([]string, error) { return []string{"tally"}, nil }

func (e tallyFiles) Holds(dir string) (uint64, error) {
	if filepath.Base(dir) != "state" {
		dir = filepath.Join(dir, "tally")
	}
	m := tally{files: e.files}
	if err := m.read(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	return m.state.Position.Index, nil
}

func (m *tally) Began(incarnation group.Incarnation) {
	m.with(func() { m.self, m.proposed = incarnation, 0 })
	m.progress.Fire()
}

func (m *tally) Lost() {
	m.with(func() { m.self, m.losses = 0, m.losses+1 })
	m.progress.Fire()
}

package cluster

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// tally is a state machine that checks the cluster's promises as it applies. A command is
// its number within its incarnation, from 1, and then any padding.
type tally struct {
	file string

	mu      sync.Mutex
	state   tallyState
	written tallyState // as of the last WriteBack
	// What is local to this node.
	self             Incarnation
	proposed         uint64
	losses, restores int
	due              int64
	beforeApply      func(Entry) error
	progress         signal
}

type tallyState struct {
	Position Position
	Counts   map[Incarnation]uint64
	Ended    []Incarnation
	Total    uint64
	Sum      uint32 // of every command and entry time, in order
}

func (s tallyState) clone() tallyState {
	s.Counts, s.Ended = maps.Clone(s.Counts), slices.Clone(s.Ended)
	return s
}

func openTally(dir string) (*tally, error) {
	m := &tally{file: filepath.Join(dir, "state"), state: tallyState{Counts: map[Incarnation]uint64{}}}
	err := m.read(m.file)
	if os.IsNotExist(err) {
		err = nil
	}
	return m, err
}

func (m *tally) read(file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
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

func (m *tally) Applied() Position { return m.look().Position }

func (m *tally) Apply(entry Entry) (digest uint32, err error) {
	err = m.apply(entry)
	m.with(func() { digest = m.state.Sum })
	return digest, err
}

func (m *tally) apply(entry Entry) error {
	var hook func(Entry) error
	if m.with(func() { hook = m.beforeApply }); hook != nil {
		if err := hook(entry); err != nil {
			return err
		}
	}
	defer m.progress.fire()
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
	m.mu.Lock()
	defer m.mu.Unlock()
	text, err := json.Marshal(m.written)
	if err == nil {
		err = os.Mkdir(dir, 0o700)
	}
	for _, file := range []string{filepath.Join(dir, "tally"), m.file} {
		if err == nil {
			err = os.WriteFile(file, text, 0o600)
		}
	}
	return m.written.Position.Index, err
}

// Restore leaves the state file alone, as a crash straight after an install would.
func (m *tally) Restore(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.restores++
	return m.read(filepath.Join(dir, "tally"))
}

func (m *tally) Scrub(func(string) error) iter.Seq[error] { return slices.Values([]error{}) }

// tallyFiles is the Examiner. A tally's state is one file, and its checkpoint a directory with one.
type tallyFiles struct{}

func (tallyFiles) VerifyFile(path string) error { return new(tally).read(path) }

func (tallyFiles) Blemish(string) error { return nil }

func (tallyFiles) Files(string) ([]string, error) { return []string{"tally"}, nil }

func (tallyFiles) Holds(dir string) (uint64, error) {
	if filepath.Base(dir) != "state" {
		dir = filepath.Join(dir, "tally")
	}
	var m tally
	if err := m.read(dir); err != nil && !os.IsNotExist(err) {
		return 0, err
	}
	return m.state.Position.Index, nil
}

func (m *tally) Began(incarnation Incarnation) {
	m.with(func() { m.self, m.proposed = incarnation, 0 })
	m.progress.fire()
}

func (m *tally) Lost() {
	m.with(func() { m.self, m.losses = 0, m.losses+1 })
	m.progress.fire()
}

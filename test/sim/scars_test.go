//go:build faults

package sim

import (
	"maps"
	"sync"
	"time"
)

// scar is something that a machine has yet to be seen to recover from.
type scar int

const (
	// shaky is a machine that has a torn write, or has just joined. Any number may be, at once.
	shaky scar = iota + 1
	// damaged is one that has lost what it had synced, and leaving one that is being removed.
	damaged
	leaving
)

// scars keeps the damage within what is promised: while one machine is damaged or leaving, no other
// has a torn write, since a node cannot tell that from damage.
type scars struct {
	mu sync.Mutex
	of map[*machine]scar
	// last is when the latest damage was done.
	last time.Time
}

func (s *scars) has(m *machine, kind scar) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.of[m] == kind
}

func (s *scars) all() (of map[*machine]scar, last time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.of), s.last
}

func (s *scars) mark(m *machine, kind scar) {
	if s.of == nil {
		s.of = map[*machine]scar{}
	}
	s.of[m] = max(s.of[m], kind)
}

// tear tells cut whether it may tear a write, and is told whether it did.
func (s *scars) tear(m *machine, cut func(mayTear bool) (tore bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mayTear := true
	for other, kind := range s.of {
		mayTear = mayTear && (other == m || kind == shaky)
	}
	if cut(mayTear) {
		s.mark(m, shaky)
	}
}

func (s *scars) join(m *machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mark(m, shaky)
}

// damage returns the machine that may be damaged: the one with a scar, or else the one wished for.
// It is nil if there is none.
func (s *scars) damage(m *machine) *machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	for scarred, kind := range s.of {
		if m = scarred; len(s.of) > 1 || kind == leaving {
			return nil
		}
	}
	s.mark(m, damaged)
	s.last = time.Now()
	return m
}

// leave reports whether a machine may be removed.
func (s *scars) leave(m *machine) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.of) > 0 {
		return false
	}
	s.mark(m, leaving)
	return true
}

func (s *scars) fade(m *machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.of, m)
}

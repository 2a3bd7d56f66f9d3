package wait

import (
	"context"
	"sync"
)

// Signal wakes everyone who waits for something to change. Firing it with nobody waiting
// costs a mutex. The zero value is ready for use.
type Signal struct {
	mu    sync.Mutex
	fired chan struct{}
}

// next returns a channel that the next Fire closes. Take it before looking at the state.
func (s *Signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fired == nil {
		s.fired = make(chan struct{})
	}
	return s.fired
}

// Fire has every waiter look at its condition again.
func (s *Signal) Fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fired != nil {
		close(s.fired)
		s.fired = nil
	}
}

// Await reports whether the condition came true before ctx ended.
func (s *Signal) Await(ctx context.Context, condition func() bool) bool {
	for !condition() {
		fired := s.next()
		if condition() {
			break
		}
		select {
		case <-fired:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

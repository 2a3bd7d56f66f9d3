package wait

import (
	"context"
	"sync"
)

// Slot lets one goroutine at a time do something slow, in the order in which they asked. It guards
// the work and never the data, so readers have no need of it. The zero value is free.
type Slot struct {
	once  sync.Once
	taken chan struct{}
}

func (s *Slot) channel() chan struct{} {
	s.once.Do(func() { s.taken = make(chan struct{}, 1) })
	return s.taken
}

// Acquire is for the writers of one file. It waits only as long as their own write could hang.
func (s *Slot) Acquire() { s.channel() <- struct{}{} }

// AcquireContext gives up when ctx ends.
func (s *Slot) AcquireContext(ctx context.Context) error {
	select {
	case s.channel() <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release frees the slot.
func (s *Slot) Release() { <-s.channel() }

// Package stall tells a disk that hangs from one that is slow, and both from a process that was paused.
// What to do about it is left to the caller.
//
// It times single writes and syncs. Timing a whole append was turned down: one that starts a new
// segment takes four syncs, so a slow disk would pass for a hung one.
package stall

import (
	"sync"
	"time"
)

// Gauge watches the operations on one set of files. The zero value is ready for use.
type Gauge struct {
	mu      sync.Mutex
	waiting int
	since   time.Time // when an operation last ended, or began with none waiting
}

// Time runs one operation.
func (g *Gauge) Time(operation func() error) error {
	g.note(1)
	defer g.note(-1)
	return operation()
}

func (g *Gauge) note(change int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting == 0 || change < 0 {
		g.since = time.Now()
	}
	g.waiting += change
}

// Silence is for how long operations have waited without any of them ending.
func (g *Gauge) Silence() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting == 0 {
		return 0
	}
	return time.Since(g.since)
}

// Package logtime estimates log time, which the leader stamps on each entry and which never steps back.
//
// Whom to believe it leaves to its callers. Reading the wall clock for each entry was turned down:
// one node's clock being set would then expire every lease, or stop time until the others caught up.
package logtime

import (
	"sync"
	"sync/atomic"
	"time"
)

// tolerance is how far a node may run ahead of its leader before it is set back.
const tolerance = int64(10 * time.Millisecond)

// Clock carries log time forward on the monotonic clock. After a start it only guesses,
// from the wall clock, until a peer or a fresh entry settles it.
type Clock struct {
	origin  time.Time
	offset  atomic.Int64 // log time at origin
	settled atomic.Bool

	mu    sync.Mutex // held to set the clock
	floor int64      // time of the last entry applied
}

// New returns a clock whose first guess is wall.
func New(wall time.Time) *Clock {
	c := &Clock{origin: time.Now()}
	c.offset.Store(wall.UnixNano())
	return c
}

// Now is in nanoseconds since the Unix epoch.
func (c *Clock) Now() int64 { return c.offset.Load() + int64(time.Since(c.origin)) }

func (c *Clock) set(now int64) { c.offset.Store(max(now, c.floor) - int64(time.Since(c.origin))) }

// Reach notes an entry's time, which the present cannot be before.
func (c *Clock) Reach(entry int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.floor = entry
	if c.Now() < entry {
		c.set(entry)
	}
}

// Settled reports whether Now is more than a guess.
func (c *Clock) Settled() bool { return c.settled.Load() }

// Settle takes now as the truth, unless the clock is settled already.
func (c *Clock) Settle(now int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.settled.Load() {
		c.set(now)
		c.settled.Store(true)
	}
}

// HoldBack undoes the drift of a fast oscillator, given how far ahead of the leader we
// are at least. A slow one is corrected by Reach.
func (c *Clock) HoldBack(ahead int64) {
	if ahead > tolerance {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.set(c.Now() - ahead)
	}
}

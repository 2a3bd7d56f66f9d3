package cluster

import (
	"sync"
	"sync/atomic"
	"time"
)

// clockTolerance is how far a node may run ahead of its leader before it is set back.
const clockTolerance = int64(10 * time.Millisecond)

// clock carries log time forward on the monotonic clock. After a start it only guesses,
// from the wall clock, until a peer or a fresh entry settles it.
type clock struct {
	origin  time.Time
	offset  atomic.Int64 // log time at origin
	settled atomic.Bool

	mu    sync.Mutex // held to set the clock
	floor int64      // time of the last entry applied
}

func newClock(wall time.Time) *clock {
	c := &clock{origin: time.Now()}
	c.offset.Store(wall.UnixNano())
	return c
}

func (c *clock) now() int64 { return c.offset.Load() + int64(time.Since(c.origin)) }

func (c *clock) set(now int64) { c.offset.Store(max(now, c.floor) - int64(time.Since(c.origin))) }

// reach notes an entry's time, which the present cannot be before.
func (c *clock) reach(entry int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.floor = entry
	if c.now() < entry {
		c.set(entry)
	}
}

// settle takes now as the truth, unless the clock is settled already.
func (c *clock) settle(now int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.settled.Load() {
		c.set(now)
		c.settled.Store(true)
	}
}

// holdBack undoes the drift of a fast oscillator, given how far ahead of the leader we
// are at least. A slow one is corrected by reach.
func (c *clock) holdBack(ahead int64) {
	if ahead > clockTolerance {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.set(c.now() - ahead)
	}
}

// Now estimates log time, in nanoseconds since the Unix epoch. It is never before the last
// entry applied.
func (n *Host) Now() int64 { return n.clock.now() }

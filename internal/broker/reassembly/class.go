package reassembly

import (
	"container/list"
	"math"
	"sync"
	"time"
)

// class is the memory for the frames of one range of sizes.
type class struct {
	limit int

	mu   sync.Mutex
	free int
	// arriving is the frames that hold memory and are not whole yet. Each holds over Small or all of
	// the class, so they are few. Waiting is those that need more, the oldest first.
	arriving, waiting list.List
	// newestFirst holds from a cut until a frame arrives whole. Those who came with a staller are
	// likely to stall too, and a newcomer would otherwise sit out a pacePeriod for each of them.
	newestFirst bool
	// alarm rings when a frame falls behind its pace while others wait.
	alarm *time.Timer
}

func (c *class) init(limit int) {
	c.limit, c.free = limit, limit
	c.alarm = time.AfterFunc(math.MaxInt64, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.serve()
	})
	c.alarm.Stop()
}

func (c *class) used() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.limit - c.free
}

// request has f hold at least n bytes. It returns nil if that is done, and otherwise a channel that
// is closed when it is.
func (c *class) request(f *frame, n int) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case n <= f.held || f.cut: // one that is cut off must not wait, but fail at its next read
	case c.waiting.Len() == 0 && f.need() <= c.free:
		c.grant(f, n)
	default:
		f.waiting, f.granted = c.waiting.PushBack(f), make(chan struct{})
		c.serve()
		return f.granted
	}
	return nil
}

func (c *class) grant(f *frame, n int) {
	c.free, f.held = c.free+f.held-n, n
	if f.arriving == nil {
		f.arriving = c.arriving.PushBack(f)
		f.startPeriod()
	}
}

// serve gives waiting frames all the rest that they need. In steps, they would split what is free
// among them until only one at a time could go on.
func (c *class) serve() {
	for f := c.next(); f != nil; f = c.next() {
		c.waiting.Remove(f.waiting)
		f.waiting = nil
		c.grant(f, f.claim)
		f.startPeriod()
		close(f.granted)
	}
	if c.waiting.Len() > 0 {
		c.cutSlowest()
	}
}

// next is the frame whose turn it is, if that fits. If not, one that is partly read may pass it, since
// only its end frees what it holds.
func (c *class) next() *frame {
	turn := c.waiting.Front()
	if turn == nil {
		return nil
	}
	if c.newestFirst {
		turn = c.waiting.Back()
	}
	if f := turn.Value.(*frame); f.need() <= c.free {
		return f
	}
	for place := c.arriving.Front(); place != nil; place = place.Next() {
		if f := place.Value.(*frame); f.waiting != nil && f.need() <= c.free {
			return f
		}
	}
	return nil
}

// cutSlowest cuts off one sender at a time. Its release leads here again, if that was not enough.
func (c *class) cutSlowest() {
	var slowest *frame
	for place := c.arriving.Front(); place != nil; place = place.Next() {
		switch f := place.Value.(*frame); {
		case f.cut:
			return
		case f.waiting == nil && (slowest == nil || f.due.Before(slowest.due)):
			slowest = f
		}
	}
	if slowest == nil {
		return
	}
	if left := time.Until(slowest.due); left > 0 {
		c.alarm.Reset(left)
		return
	}
	slowest.cut, c.newestFirst = true, true
	slowest.sender.Interrupt()
}

// received counts bytes that have come, which may be the last. It reports whether f may go on.
func (c *class) received(f *frame, n int, last bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.owed -= n; f.owed <= 0 {
		f.startPeriod()
	}
	if last && !f.cut {
		c.arriving.Remove(f.arriving)
		f.arriving, c.newestFirst = nil, false
	}
	return !f.cut
}

func (c *class) release(f *frame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.arriving != nil {
		c.arriving.Remove(f.arriving)
	}
	if f.waiting != nil {
		c.waiting.Remove(f.waiting)
	}
	c.free += f.held
	f.held, f.arriving, f.waiting = 0, nil, nil
	c.serve()
}

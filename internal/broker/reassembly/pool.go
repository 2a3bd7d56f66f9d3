package reassembly

import (
	"context"
	"io"
	"time"
)

const (
	// Small is how much of any frame is read without the pool's memory.
	Small = 64 << 10
	// firstRead is all that a frame takes by being announced.
	firstRead = 4 << 10
	// Frames of up to mediumFrame have a part of the pool to themselves, so larger ones never hold them up.
	mediumFrame = 1 << 20
	mediumShare = 4
)

// Pool is a node's memory for the frames that are arriving. It is safe for concurrent use.
type Pool struct{ medium, large class }

// NewPool makes a pool of so many bytes. A frame that is larger than its part of that goes alone.
func NewPool(limit int) *Pool {
	p := new(Pool)
	p.medium.init(limit / mediumShare)
	p.large.init(limit - limit/mediumShare)
	return p
}

// Used is the memory that frames hold now.
func (p *Pool) Used() int { return p.medium.used() + p.large.used() }

// Sender is where a frame comes from.
type Sender struct {
	io.Reader
	// Interrupt makes a Read that is under way fail. It must not block.
	Interrupt func()
	// Patience bounds the wait for memory, unless it is 0. A frame waits at most once.
	Patience time.Duration
	// Waited hears how long that took, which must not count against the sender.
	Waited func(time.Duration)
}

// Read reads a frame of size bytes, or a shorter one that ends with io.EOF. The caller releases its
// memory once the frame is in other hands, and must not Read again before that. The error is the
// sender's, ctx's, or a *refusal.Error that says why the sender is cut off.
func (p *Pool) Read(ctx context.Context, from Sender, size int) (data []byte, release func(), err error) {
	c := &p.large
	if size <= min(mediumFrame, p.medium.limit) {
		c = &p.medium
	}
	f := &frame{class: c, sender: from, claim: min(size, c.limit)}
	if data, err = f.read(ctx, size); err != nil {
		f.release()
		return nil, nil, err
	}
	return data, f.release, nil
}

// nextCapacity at most doubles a buffer that is past Small. It counts down from the frame's size, so
// that the last copy is of half the frame and not of nearly all.
func nextCapacity(full, size int) int {
	if full == 0 {
		return min(size, firstRead)
	}
	for size > max(2*full, Small) {
		size -= size / 2
	}
	return size
}

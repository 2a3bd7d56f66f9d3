package socket

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

const (
	// SmallFrame is the most that is read without the node's memory, or before a login.
	SmallFrame = 64 << 10
	// Chunk is how much a client must read, or send of a frame, within each timeout.
	Chunk = 256 << 10
)

// ErrTooSlow is the error of a read that has passed its ReadLimit.
var ErrTooSlow = errors.New("the client was silent or slow for too long")

// Memory is the node's budget for the large frames that are being read. A broker is one.
type Memory interface {
	AwaitMemory(ctx context.Context, n int) (release func(), err error)
}

// ReadLimit bounds the wait for a client's bytes. A zero field sets no bound.
type ReadLimit struct {
	// Silence is how long the client may send nothing.
	Silence time.Duration
	// PerChunk is how long it may take over each Chunk, so that a trickle does not keep it alive.
	PerChunk time.Duration
	// Deadline ends all reading, and any wait for memory.
	Deadline time.Time
}

// reader is the half of a Conn that belongs to the goroutine which reads.
type reader struct {
	raw    net.Conn
	ctx    context.Context
	memory Memory

	limit ReadLimit
	// chunkLeft is how many bytes are due by chunkDue. At 0 or less, a read starts another chunk.
	chunkLeft int
	chunkDue  time.Time
	// release gives back the memory of the frame being read. It is nil for a small frame.
	release func()
}

// SetReadLimit bounds the reads from now on.
func (r *reader) SetReadLimit(limit ReadLimit) { r.limit, r.chunkLeft = limit, 0 }

// Read reads the client's bytes, unbuffered. After a Hangup it fails with the context's error.
func (r *reader) Read(p []byte) (int, error) {
	if err := r.raw.SetReadDeadline(r.nextDeadline()); err != nil {
		return 0, err
	}
	// This comes after the deadline is set, which would otherwise undo a Hangup.
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.raw.Read(p)
	r.chunkLeft -= n
	if errors.Is(err, os.ErrDeadlineExceeded) {
		if err = r.ctx.Err(); err == nil {
			err = ErrTooSlow
		}
	}
	return n, err
}

func (r *reader) nextDeadline() time.Time {
	deadline := r.limit.Deadline
	if r.limit.Silence > 0 {
		deadline = earlier(deadline, time.Now().Add(r.limit.Silence))
	}
	if r.limit.PerChunk > 0 {
		if r.chunkLeft <= 0 {
			r.chunkLeft, r.chunkDue = Chunk, time.Now().Add(r.limit.PerChunk)
		}
		deadline = earlier(deadline, r.chunkDue)
	}
	return deadline
}

// earlier takes a zero deadline for none.
func earlier(deadline, other time.Time) time.Time {
	if deadline.IsZero() || other.Before(deadline) {
		return other
	}
	return deadline
}

// AwaitMemory waits until the node has memory for a frame of n bytes, and holds it until
// ReleaseMemory. A SmallFrame needs none.
func (r *reader) AwaitMemory(n int) (err error) {
	if n <= SmallFrame {
		return nil
	}
	ctx := r.ctx
	if !r.limit.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.limit.Deadline)
		defer cancel()
	}
	r.release, err = r.memory.AwaitMemory(ctx, n)
	r.chunkLeft = 0 // the wait was not the client's fault
	return err
}

// ReleaseMemory follows once the frame is in other hands. Holding the memory while a send is
// blocked would keep it from everyone else.
func (r *reader) ReleaseMemory() { r.DetachMemory()() }

// DetachMemory passes the frame's memory to a goroutine that goes on using it, and must release it.
func (r *reader) DetachMemory() (release func()) {
	if release, r.release = r.release, nil; release == nil {
		return func() {}
	}
	return release
}

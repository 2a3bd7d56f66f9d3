package socket

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/internal/broker/reassembly"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// SmallFrame is the most that is read without the node's memory, or before a login.
	SmallFrame = reassembly.Small
	// Chunk is how much a client must read, or send of a frame, within each timeout.
	Chunk = 256 << 10
)

// ErrTooSlow is the error of a read that has passed its ReadLimit.
var ErrTooSlow = refusal.New(refusal.BadRequest, "the client was silent or slow for too long; send whole frames promptly, and keep to the agreed heartbeat")

// ReadLimit bounds the wait for a client's bytes. A zero field sets no bound.
type ReadLimit struct {
	// Silence is how long the client may send nothing.
	Silence time.Duration
	// PerChunk is how long it may take over each Chunk, so that a trickle does not keep it alive.
	PerChunk time.Duration
	// Deadline ends all reading. A wait for memory puts it off.
	Deadline time.Time
	// ForMemory is how long a large frame may wait for the node's memory.
	ForMemory time.Duration
}

// reader is the half of a Conn that belongs to the goroutine which reads.
type reader struct {
	raw    net.Conn
	ctx    context.Context
	frames *reassembly.Pool
	// interrupted may be set by any goroutine.
	interrupted atomic.Bool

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
	// These come after the deadline is set, which would otherwise undo a Hangup or an interrupt.
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if r.interrupted.Load() {
		return 0, ErrTooSlow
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

// ReadFrame reads a frame of size bytes from source, which is the connection or a buffer in front of
// it. One that is larger than a SmallFrame holds the node's memory until ReleaseMemory. An error that
// is a *refusal.Error says why the client is cut off.
func (r *reader) ReadFrame(source io.Reader, size int) (frame []byte, err error) {
	if size <= SmallFrame {
		frame = make([]byte, size)
		_, err = io.ReadFull(source, frame)
	} else if frame, err = r.ReadUpTo(source, size); err == nil && len(frame) < size {
		err = io.ErrUnexpectedEOF
	}
	return frame, err
}

// ReadUpTo is ReadFrame for a large frame that may end sooner, with source's io.EOF.
func (r *reader) ReadUpTo(source io.Reader, size int) (frame []byte, err error) {
	sender := reassembly.Sender{Reader: source, Interrupt: r.interrupt, Patience: r.limit.ForMemory, Waited: r.excuse}
	frame, r.release, err = r.frames.Read(r.ctx, sender, size)
	return frame, err
}

// interrupt is a Hangup that leaves the context alone, so that the client can still be told why.
func (r *reader) interrupt() {
	r.interrupted.Store(true)
	_ = r.raw.SetReadDeadline(time.Now()) // fails only if it is closed already
}

// excuse keeps a wait that was not the client's fault from counting against it.
func (r *reader) excuse(waited time.Duration) {
	if r.chunkLeft = 0; !r.limit.Deadline.IsZero() {
		r.limit.Deadline = r.limit.Deadline.Add(waited)
	}
}

// HoldsMemory reports whether the last frame holds any of the node's memory.
func (r *reader) HoldsMemory() bool { return r.release != nil }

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

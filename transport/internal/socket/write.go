package socket

import (
	"errors"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// hurriedTimeout is how long a client may take to read a Chunk while others wait for the memory of its deliveries.
const hurriedTimeout = 2 * time.Second

var errFinished = errors.New("the connection has sent its last frame")

// writer is the half of a Conn that any goroutine may use. Frames leave in the order that they
// were queued or written. A write that fails hangs up, and all later ones fail too, since nothing
// may follow half a frame.
type writer struct {
	raw     net.Conn
	failed  func()
	timeout time.Duration
	// began is when the write of the present Chunk did, counted from born, or 0 between writes.
	born  time.Time
	began atomic.Int64

	// busy holds a token during each write, which keeps frames whole. Only those who have
	// something to write wait for it. Its holder owns spare and err.
	busy  chan struct{}
	spare []byte
	err   error

	mu     sync.Mutex
	queued []byte
}

// SetWriteTimeout sets how long the client may take to read each Chunk. A handler calls it before
// the first write, and not once a second goroutine may write.
func (w *writer) SetWriteTimeout(d time.Duration) { w.timeout = d }

// Queue lets add append a frame to those that the next write sends. It never waits for the client,
// so it may be called under a lock. The caller bounds the queue, by a Flush before it takes on
// more work.
func (w *writer) Queue(add func([]byte) []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queued = add(w.queued)
}

func (w *writer) hasQueued() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.queued) > 0
}

// Flush returns once everything queued is written.
func (w *writer) Flush() error { return w.Write(nil) }

// Write sends whole frames without copying them.
func (w *writer) Write(frames []byte) error {
	return w.WriteFunc(func() []byte { return frames })
}

// WriteFunc is Write for frames that are made only when no other write is ahead of them.
func (w *writer) WriteFunc(frames func() []byte) error {
	w.busy <- struct{}{}
	defer func() { <-w.busy }()
	return w.write(frames())
}

// Beat writes a heartbeat, unless something else is being written. That is as good a sign of
// life, and the caller need not wait behind it.
func (w *writer) Beat(frame []byte) error {
	select {
	case w.busy <- struct{}{}:
		defer func() { <-w.busy }()
		return w.write(frame)
	default:
		return nil
	}
}

// Heartbeat calls Beat at each interval, until stop or the end of the connection.
func (w *writer) Heartbeat(interval time.Duration, frame []byte) (stop func()) {
	var stopped atomic.Bool
	var timer *time.Timer
	timer = time.AfterFunc(math.MaxInt64, func() {
		if !stopped.Load() && w.Beat(frame) == nil {
			timer.Reset(interval)
		}
	})
	timer.Reset(interval) // only now that its function can see it
	return func() {
		stopped.Store(true)
		timer.Stop()
	}
}

// finish writes the last frame, and lets the client read to the end. A second call does nothing.
func (w *writer) finish(last []byte) error {
	w.busy <- struct{}{}
	defer func() { <-w.busy }()
	if errors.Is(w.err, errFinished) {
		return nil
	}
	if err := w.write(last); err != nil {
		return err
	}
	w.err = errFinished
	if half, ok := w.raw.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

// write sends what is queued, and then frames. The caller holds busy's token.
func (w *writer) write(frames []byte) error {
	w.mu.Lock()
	queued := w.queued
	w.queued, w.spare = w.spare[:0], nil
	w.mu.Unlock()
	if cap(queued) <= SmallFrame {
		w.spare = queued
	}
	w.writeChunks(queued)
	w.writeChunks(frames)
	return w.err
}

// failIfStalled ends a write that has passed hurriedTimeout. It does not block.
func (w *writer) failIfStalled() {
	if began := time.Duration(w.began.Load()); began != 0 && time.Since(w.born)-began > hurriedTimeout {
		_ = w.raw.SetWriteDeadline(time.Now()) // fails only if it is closed already
	}
}

func (w *writer) writeChunks(data []byte) {
	for chunk := range slices.Chunk(data, Chunk) {
		if w.err != nil {
			return
		}
		if w.err = w.raw.SetWriteDeadline(time.Now().Add(w.timeout)); w.err == nil {
			w.began.Store(int64(max(time.Since(w.born), 1)))
			_, w.err = w.raw.Write(chunk)
			w.began.Store(0)
		}
		if w.err != nil {
			w.failed()
		}
	}
}

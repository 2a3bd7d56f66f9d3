package socket

import (
	"bufio"
	"time"
)

// FrameReader buffers a connection for a protocol whose clients may rest between frames, but not
// within one, and whose answers are queued.
type FrameReader struct {
	*bufio.Reader

	conn             *Conn
	silence, timeout time.Duration
}

// NewFrameReader gives the client timeout for each Chunk of a frame, and at first for a silence too.
func NewFrameReader(conn *Conn, timeout time.Duration) *FrameReader {
	return &FrameReader{Reader: bufio.NewReader(conn), conn: conn, silence: timeout, timeout: timeout}
}

// AllowSilence sets how long the client may rest between frames; 0 is for ever.
func (r *FrameReader) AllowSilence(d time.Duration) { r.silence = d }

// NextFrame sends the answers to the last frame and waits for the first byte of another,
// which must then keep coming.
func (r *FrameReader) NextFrame() error {
	r.conn.ReleaseMemory()
	// With nothing to send, the reader need not wait behind another goroutine's write.
	if r.conn.hasQueued() {
		if err := r.conn.Flush(); err != nil {
			return err
		}
	}
	r.conn.SetReadLimit(ReadLimit{Silence: r.silence})
	_, err := r.Peek(1)
	r.conn.SetReadLimit(ReadLimit{PerChunk: r.timeout})
	return err
}

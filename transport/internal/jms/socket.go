package jms

import (
	"bufio"
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/sluicemq/sluice/transport/internal/accept"
)

const (
	// SmallFrame is the most that is read without reserving memory, or before a login.
	SmallFrame = 64 << 10
	// chunk is how much a client must read or write within each timeout.
	chunk = 256 << 10
	// farewell is how long a closing socket waits for the client to read its last words.
	farewell = time.Second
)

// Socket is a connection on which every wait is bounded. One goroutine reads; any may write.
type Socket struct {
	// In is the client's bytes.
	In *bufio.Reader

	server   *Server
	conn     net.Conn
	ctx      context.Context
	cancel   context.CancelFunc
	stranger accept.Stranger

	silence  time.Duration // allowed between frames; 0 is any
	inFrame  bool
	progress int // bytes read since the deadline was set
	release  func()

	mu     sync.Mutex
	queued []byte

	writing  sync.Mutex
	spare    []byte
	writeErr error
}

func newSocket(server *Server, conn net.Conn) *Socket {
	s := &Socket{server: server, conn: conn, silence: server.Timeout}
	s.ctx, s.cancel = context.WithCancel(server.group.Context())
	s.stranger.Evict = s.Hangup
	s.In = bufio.NewReader(input{s})
	return s
}

// MaxMessage is the broker's bound on a message.
func (s *Socket) MaxMessage() int { return s.server.broker.MaxMessage() }

// AllowSilence sets how long the client may say nothing; 0 is for ever.
func (s *Socket) AllowSilence(d time.Duration) { s.silence = d }

// NextFrame sends the answers to the last frame and waits for the first byte of another,
// which must then keep coming.
func (s *Socket) NextFrame() error {
	s.Release()
	s.mu.Lock()
	answered := len(s.queued) > 0
	s.mu.Unlock()
	if answered {
		if err := s.Flush(); err != nil {
			return err
		}
	}
	s.inFrame = false
	_, err := s.In.Peek(1)
	s.inFrame, s.progress = true, chunk
	return err
}

// Reserve waits until the node has memory for a frame of n bytes.
func (s *Socket) Reserve(n int) (err error) {
	if n > SmallFrame {
		s.release, err = s.server.broker.AwaitMemory(s.ctx, n)
		s.progress = chunk
	}
	return err
}

// Release ends the reservation, once the frame is read. Holding it while a send is blocked
// would keep the memory from everyone else.
func (s *Socket) Release() {
	if s.release != nil {
		s.release()
		s.release = nil
	}
}

// input reads under a deadline that a trickle of bytes does not extend.
type input struct{ *Socket }

func (in input) Read(p []byte) (n int, err error) {
	switch {
	case in.inFrame && in.progress < chunk:
	case in.inFrame:
		in.progress, err = 0, in.conn.SetReadDeadline(time.Now().Add(in.server.Timeout))
	case in.silence > 0:
		err = in.conn.SetReadDeadline(time.Now().Add(in.silence))
	default:
		err = in.conn.SetReadDeadline(time.Time{})
	}
	if err == nil {
		err = in.ctx.Err() // looked at after the deadline is set, so that a Hangup is never undone
	}
	if err != nil {
		return 0, err
	}
	n, err = in.conn.Read(p)
	in.progress += n
	return n, err
}

// Queue lets write append a frame to those that the next Flush sends.
func (s *Socket) Queue(write func([]byte) []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued = write(s.queued)
}

// Flush returns once everything queued is written. A failure hangs up.
func (s *Socket) Flush() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	out := s.queued
	s.queued, s.spare = s.spare[:0], nil
	s.mu.Unlock()
	if cap(out) <= SmallFrame {
		s.spare = out
	}
	for part := range slices.Chunk(out, chunk) {
		if s.writeErr == nil {
			s.writeErr = s.conn.SetWriteDeadline(time.Now().Add(s.server.Timeout))
		}
		if s.writeErr == nil {
			_, s.writeErr = s.conn.Write(part)
		}
	}
	if s.writeErr != nil {
		s.Hangup()
	}
	return s.writeErr
}

// Heartbeat sends beat at each interval until the socket closes.
func (s *Socket) Heartbeat(interval time.Duration, beat []byte) {
	time.AfterFunc(interval, func() {
		s.Queue(func(out []byte) []byte { return append(out, beat...) })
		if s.Flush() == nil {
			s.Heartbeat(interval, beat)
		}
	})
}

// Hangup makes the reader fail, and so ends the connection.
func (s *Socket) Hangup() {
	s.cancel()
	_ = s.conn.SetReadDeadline(time.Now()) // fails only if it is closed already
}

// close reads on for a moment, as closing with input unread could destroy our last frame.
func (s *Socket) close() {
	defer s.conn.Close()
	s.cancel()
	s.Release()
	half, ok := s.conn.(interface{ CloseWrite() error })
	if s.Flush() == nil && ok && half.CloseWrite() == nil && s.conn.SetReadDeadline(time.Now().Add(farewell)) == nil {
		_, _ = io.Copy(io.Discard, s.conn) // the connection ends either way
	}
}

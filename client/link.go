package client

import (
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

const (
	// maxFrame bounds what a node may send, far above any message that it would accept.
	maxFrame = 1 << 30
	// trustedSize is the most that is allocated on the word of a frame's length.
	trustedSize = 8 << 20
)

// link is one connection to one node. Its reader never waits for anything but the
// client's lock, so that nothing a user does can hold up replies or heartbeats.
type link struct {
	endpoint
	client  *Client
	conn    net.Conn
	reader  *wire.Reader
	welcome wire.Welcome
	born    time.Time
	// opening is the first bytes that arrived, by which a wrong port is recognised.
	opening []byte
	// heard is set by every byte that arrives, and cleared by the watch.
	heard atomic.Bool

	wakeWriter chan struct{}
	wakeWatch  chan struct{}
	// dead is closed when err is set.
	dead chan struct{}
	err  error

	out *wire.Buffer
	// unreported is the subscriptions that have acks or progress for the next write.
	unreported []*subscription
	lastID     uint64
	waiters    map[uint64]waiter
	// inFlight is the cost of the publishes among the waiters.
	inFlight      int
	subscriptions map[uint64]*subscription
	permits       int
	draining      bool
	pulse
}

// waiter is a request that awaits its reply. It gets exactly one of replied and lost.
type waiter interface {
	// replied may not keep the frame.
	replied(*wire.Reply)
	lost(cause error)
}

// patient is a waiter that a node may keep waiting for room, for any length of time.
type patient interface {
	blocked(cause *Error)
	// parked reports whether it is so waiting, and could as well wait on another node.
	parked() bool
}

func newLink(c *Client, to endpoint, conn net.Conn) *link {
	l := &link{
		endpoint: to, client: c, conn: conn, born: time.Now(),
		wakeWriter:    make(chan struct{}, 1),
		wakeWatch:     make(chan struct{}, 1),
		dead:          make(chan struct{}),
		waiters:       map[uint64]waiter{},
		subscriptions: map[uint64]*subscription{},
	}
	l.reader = wire.NewReader(l)
	l.reader.ReadLarge = readGrowing
	return l
}

// readGrowing takes memory for a huge frame only as its bytes arrive.
func readGrowing(source io.Reader, size int) ([]byte, error) {
	data := make([]byte, min(size, trustedSize))
	for filled := 0; ; {
		if _, err := io.ReadFull(source, data[filled:]); err != nil || len(data) == size {
			return data, err
		}
		filled = len(data)
		data = append(data, make([]byte, min(filled, size-filled))...)
	}
}

func (l *link) start() {
	for _, loop := range []func() error{l.read, l.write, l.watch} {
		go func() {
			err := loop()
			// The socket is closed here because closing TLS writes, and so may block.
			defer func() { _ = l.conn.Close() }()
			l.client.mu.Lock()
			defer l.client.mu.Unlock()
			l.fail(err)
		}()
	}
}

// fail ends the link, if it has not ended yet, and all that depended on it.
func (l *link) fail(cause error) {
	if l.err != nil {
		return
	}
	c := l.client
	l.err = fmt.Errorf("the connection to %s ended: %w", l.address, cause)
	if errors.Is(cause, kind(refusal.Canceled)) { // an operator closed it, which a client that reconnects would otherwise never tell
		c.report(l.err)
	}
	close(l.dead)
	delete(c.links, l)
	if c.link == l {
		c.lose(l)
	}
	for _, w := range l.waiters {
		w.lost(l.err)
	}
	for _, s := range l.subscriptions {
		s.end(l.err)
	}
	l.waiters, l.unreported, l.out = nil, nil, nil
	for _, p := range c.producers {
		p.pump()
	}
	if c.down != nil {
		c.failAll()
	}
}

// expect registers w and returns the id for its frame.
func (l *link) expect(w waiter) uint64 {
	l.lastID++
	l.waiters[l.lastID] = w
	if l.resting {
		l.resting = false
		signal(l.wakeWatch)
	}
	return l.lastID
}

func (l *link) send(f wire.Frame) {
	if l.out == nil {
		l.out = wire.NewBuffer()
		signal(l.wakeWriter)
	}
	l.out.Add(f)
}

// write sends whatever gathered during the last write. It never waits on a timer.
func (l *link) write() error {
	for {
		select {
		case <-l.wakeWriter:
		case <-l.dead:
			return nil
		}
		runtime.Gosched() // goroutines that are already runnable get into this write
		l.client.mu.Lock()
		for _, s := range l.unreported {
			s.listed = false
			s.report()
		}
		clear(l.unreported)
		out := l.out
		l.out, l.unreported = nil, l.unreported[:0]
		select {
		case <-l.wakeWriter: // all that it announces is in out
		default:
		}
		l.client.mu.Unlock()
		if out == nil {
			continue
		}
		_, err := l.conn.Write(out.Bytes())
		out.Free()
		if err != nil {
			return err
		}
	}
}

// Read is the socket as the frame reader sees it.
func (l *link) Read(p []byte) (int, error) {
	n, err := l.conn.Read(p)
	l.heard.Store(true)
	l.opening = append(l.opening, p[:min(n, openingSize-len(l.opening))]...)
	return n, err
}

func (l *link) read() error {
	var reply wire.Reply
	var deliver wire.Deliver
	for {
		size, err := l.reader.Next()
		if err != nil {
			return err
		}
		if size > maxFrame {
			return errNotSluice
		}
		op, err := l.reader.Load()
		if err != nil {
			return err
		}
		switch op {
		case wire.OpReply:
			err = handle(l, &reply, (*link).onReply)
			reply.Body = nil
		case wire.OpDeliver:
			err = handle(l, &deliver, (*link).onDeliver)
			deliver.Body = nil
		case wire.OpBlocked:
			err = handle(l, new(wire.Blocked), (*link).onBlocked)
		case wire.OpRecall:
			err = handle(l, new(wire.Recall), (*link).onRecall)
		case wire.OpStopped:
			err = handle(l, new(wire.Stopped), (*link).onStopped)
		case wire.OpDraining:
			err = handle(l, new(wire.Draining), (*link).onDraining)
		case wire.OpNodes:
			err = handle(l, new(wire.Nodes), (*link).onNodes)
		case wire.OpClose:
			err = l.readClose()
		default: // a pong, or a frame from a later release
		}
		if err != nil {
			return err
		}
	}
}

func handle[F wire.Frame](l *link, frame F, on func(*link, F)) error {
	if err := l.reader.Decode(frame); err != nil {
		return err
	}
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if l.err == nil {
		on(l, frame)
	}
	return l.err
}

func (l *link) readClose() error {
	var f wire.Close
	if err := l.reader.Decode(&f); err != nil {
		return err
	}
	return refusalOf(f.Refusal)
}

func (l *link) onReply(f *wire.Reply) {
	if w := l.waiters[f.ID]; w != nil {
		delete(l.waiters, f.ID)
		w.replied(f)
	}
}

func (l *link) onBlocked(f *wire.Blocked) {
	if w, ok := l.waiters[f.ID].(patient); ok {
		w.blocked(refusalOf(f.Refusal))
	}
}

func (l *link) onDeliver(f *wire.Deliver) {
	if s := l.subscriptions[f.Consumer]; s != nil {
		s.receive(f)
	}
}

func (l *link) onRecall(f *wire.Recall) {
	if s := l.subscriptions[f.Consumer]; s != nil {
		s.releaseUnstarted()
	}
}

func (l *link) onStopped(f *wire.Stopped) {
	if s := l.subscriptions[f.Consumer]; s != nil {
		s.refused(refusalOf(f.Refusal))
	}
}

func (l *link) onDraining(*wire.Draining) {
	l.draining = true
	signal(l.wakeWatch)
	if l.client.link == l {
		l.client.seekSuccessor(l)
	}
	for _, s := range l.subscriptions {
		s.drain()
	}
}

// drained reports whether closing the link now would repeat no work and lose no answer.
func (l *link) drained() bool {
	if !l.draining || len(l.subscriptions) > 0 || l.permits > 0 {
		return false
	}
	for _, w := range l.waiters {
		if p, ok := w.(patient); !ok || !p.parked() {
			return false
		}
	}
	return true
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

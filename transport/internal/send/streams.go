package send

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/request"
)

// overloadPause is the wait before trying a node that had no memory.
const overloadPause = 50 * time.Millisecond

// Session is the part of a broker.Session that streams use. Its methods may read the disk.
type Session interface {
	Publish(broker.Request, *broker.Publish)
	Commit(broker.Request, *broker.Transaction)
}

// Config is what a connection gives its streams.
type Config struct {
	Session  Session
	Requests *request.Table
	Budget   *Budget
	// Unseen is how many of a stream's answers the client may have missed. The broker remembers
	// that many, so that it can know a resend.
	Unseen uint64
	// Fail ends the connection, so that a client which awaits no answers sends no more.
	Fail func(*refusal.Error)
}

// Streams is one connection's streams, each of which exists while it holds a publish. Its methods
// are for the connection's reader alone.
type Streams struct {
	config Config
	// changed wakes the reader.
	changed chan struct{}

	mu       sync.Mutex
	byName   map[string]*stream
	arrivals uint64
}

// NewStreams starts with no stream.
func NewStreams(config Config) *Streams {
	return &Streams{config: config, changed: make(chan struct{}, 1), byName: map[string]*stream{}}
}

// Add puts p last in a stream, whose name is its producer's in the broker. It takes p even if the
// budget is spent, so Await must come before the next.
func (ss *Streams) Add(name string, p *Publish) {
	p.cost = Cost(p.Messages)
	ss.config.Budget.Charge(p.cost)
	ss.mu.Lock()
	s := ss.byName[name]
	if s == nil {
		s = &stream{name: name, window: broker.InitialWindow, unordered: p.Seq != 0}
		ss.byName[name] = s
	}
	ss.arrivals++
	p.arrival, p.Seq = ss.arrivals, cmp.Or(p.Seq, ss.arrivals)
	s.waiting = append(s.waiting, p)
	ss.mu.Unlock()
	ss.advance(s)
}

// Await waits until the broker has all of a stream, so that no later request overtakes it. A stream
// that is blocked or paused is waited for only while the budget is spent.
func (ss *Streams) Await(ctx context.Context, name string) {
	ss.await(ctx, func() bool {
		s := ss.byName[name]
		return s == nil || !s.sending && (len(s.waiting) == 0 || (s.blocked || s.paused) && !ss.config.Budget.Spent())
	})
}

// Drain waits until every publish is answered, and reports whether that came before ctx's end.
func (ss *Streams) Drain(ctx context.Context) bool {
	return ss.await(ctx, func() bool { return len(ss.byName) == 0 })
}

// Close drops what still waits. It follows the last reply.
func (ss *Streams) Close() {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.byName {
		for _, p := range s.waiting {
			ss.config.Budget.Refund(p.cost)
		}
		s.waiting = nil
	}
}

func (ss *Streams) await(ctx context.Context, ready func() bool) bool {
	for {
		relieved, ended := *ss.config.Budget.pool.relieved.Load(), ctx.Err() != nil
		ss.mu.Lock()
		isReady := ready()
		ss.mu.Unlock()
		if isReady || ended {
			return isReady
		}
		select {
		case <-ss.changed:
		case <-relieved:
		case <-ctx.Done():
		}
	}
}

func (ss *Streams) wake() {
	select {
	case ss.changed <- struct{}{}:
	default:
	}
}

// advance gives the broker as much of s as its window allows. If another goroutine is doing so,
// that one will see what has changed.
func (ss *Streams) advance(s *stream) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if s.sending {
		return
	}
	s.sending = true
	for p := s.next(); p != nil; p = s.next() {
		seen := s.sent[0].Seq - 1
		ss.mu.Unlock()
		ss.submit(s, p, seen-min(seen, ss.config.Unseen))
		ss.mu.Lock()
	}
	s.sending = false
	if s.empty() && ss.byName[s.name] == s {
		delete(ss.byName, s.name)
	}
	ss.wake()
}

func (ss *Streams) submit(s *stream, p *Publish, seen uint64) {
	ss.config.Budget.Refund(p.cost)
	sequence := broker.Sequence{Producer: s.name, Seq: p.Seq, Unordered: s.unordered, Seen: seen, Resent: p.Resent}
	r := ss.config.Requests.Add(request.Handler{
		Replied: func(reply *broker.Reply) {
			switch ended := ss.replied(s, p, reply); {
			case ended && isShed(reply):
				p.Done(errOverflow)
				ss.config.Fail(errOverflow)
			case ended:
				p.Done(reply.Err)
			}
			ss.advance(s)
		},
		Blocked: func() { ss.block(s) },
	})
	if len(p.Messages) == 1 && len(p.Acks) == 0 && p.Branch.Xid == "" {
		ss.config.Session.Publish(r, &broker.Publish{Sequence: sequence, Message: p.Messages[0]})
	} else {
		ss.config.Session.Commit(r, &broker.Transaction{Sequence: sequence, Messages: p.Messages, Acks: p.Acks, Branch: p.Branch, Prepare: p.Prepare})
	}
}

func (ss *Streams) block(s *stream) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s.blocked = true
	ss.wake()
}

// replied reports whether the reply ends p. One that is shed is sent again instead, a pause after
// all that followed it has been answered too, unless there is no memory to keep it.
func (ss *Streams) replied(s *stream, p *Publish, reply *broker.Reply) (ended bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s.answered(p)
	if reply.Window > 0 {
		s.window = reply.Window
	}
	if ended = !isShed(reply) || ss.config.Budget.overflows(p.cost); !ended {
		s.requeue(p)
		s.paused = true
		ss.config.Budget.Charge(p.cost)
	}
	s.blocked = s.blocked && !s.empty()
	if s.paused && len(s.sent) == 0 {
		time.AfterFunc(overloadPause, func() { ss.resume(s) })
	}
	return ended
}

func isShed(reply *broker.Reply) bool {
	return reply.Err != nil && reply.Err.Code == refusal.Overloaded
}

func (ss *Streams) resume(s *stream) {
	ss.mu.Lock()
	s.paused = false
	ss.mu.Unlock()
	ss.advance(s)
}

package jms

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
)

// These clients do not know the broker's producer window, so a link buffers what exceeds
// it, and its open transactions too. It may always hold ownBuffer, and up to maxBuffer
// while the server as a whole holds less than sharedBuffer.
const (
	ownBuffer    = 256 << 10
	maxBuffer    = 32 << 20
	sharedBuffer = 64 << 20
)

const (
	// unseenAnswers is how many answers a client that resends may have missed. It never says.
	unseenAnswers = 1000
	// overloadPause is the wait before trying a node that had no memory.
	overloadPause = 50 * time.Millisecond
)

// A stream is the publishes of one producer to one destination, which keep their order.
type stream struct {
	name    string
	window  int
	sent    []*publish // with the broker, and unanswered
	cost    int        // of sent
	waiting []*publish // in the order of seq
	blocked bool       // by a limit or a quota
	paused  bool       // by an overloaded node
}

type publish struct {
	seq      uint64
	resent   bool
	messages []message.Message
	acks     []broker.Ack
	cost     int
	done     Done
}

func cost(messages []message.Message) (n int) {
	for i := range messages {
		n += messages[i].Cost()
	}
	return n
}

func (l *Link) charge(n int) {
	l.buffered += n
	l.socket.server.buffered.Add(int64(n))
}

func (l *Link) overBuffer() bool {
	return l.buffered > maxBuffer || l.buffered > ownBuffer && l.socket.server.buffered.Load() > sharedBuffer
}

// streamName is short and fixed in length, whatever the client calls things.
func streamName(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("jms-%x", sum[:16])
}

// Send publishes m, to all members of a composite or to none. It waits while m's producer
// is ahead of its window, unless that producer is blocked and there is room to buffer m.
func (l *Link) Send(m *Message, done Done) {
	l.mu.Lock()
	defer l.mu.Unlock()
	messages, err := m.toBroker(time.Now())
	if err != nil {
		done(err)
		return
	}
	p := &publish{messages: messages, done: done}
	if !l.client.Resends {
		l.enqueue(l.ownStream(m.Destination, false), p)
		return
	}
	// The message's own id names it, on whichever node it is sent again.
	producer := m.ID
	producer.Sequence, p.seq, p.resent = 0, uint64(m.ID.Sequence), l.client.Reconnected
	l.enqueue(streamName(l.client.Login.User, producer.String(), m.Destination.String()), p)
}

// ownStream names a stream that is numbered here. Transactions that ack have their own, as
// they may make the room that the others are waiting for.
func (l *Link) ownStream(to Destination, acks bool) string {
	return streamName(l.ID, to.String(), fmt.Sprint(acks))
}

func (l *Link) enqueue(name string, p *publish) {
	if p.seq == 0 {
		l.lastSeq++
		p.seq = l.lastSeq
	}
	s := l.streams[name]
	if s == nil {
		s = &stream{name: name, window: broker.InitialWindow}
		l.streams[name] = s
	}
	p.cost = cost(p.messages)
	l.charge(p.cost)
	s.waiting = append(s.waiting, p)
	l.advance(s)
	l.await(func() bool {
		return len(s.waiting) == 0 || (s.blocked || s.paused) && !l.overBuffer() || l.socket.Context().Err() != nil
	})
}

// advance hands the broker as much as the window allows.
func (l *Link) advance(s *stream) {
	for !s.paused && len(s.waiting) > 0 && (len(s.sent) == 0 || s.cost+s.waiting[0].cost <= s.window) {
		p := s.waiting[0]
		s.waiting[0], s.waiting = nil, s.waiting[1:]
		s.sent, s.cost = append(s.sent, p), s.cost+p.cost
		l.charge(-p.cost)

		seen := s.sent[0].seq - 1
		if l.client.Resends {
			seen -= min(seen, unseenAnswers)
		}
		sequence := broker.Sequence{Producer: s.name, Seq: p.seq, Seen: seen, Resent: p.resent}
		r := l.register(request{stream: s, replied: func(reply *broker.Reply) { l.answered(s, p, reply) }})
		if len(p.messages) == 1 && len(p.acks) == 0 {
			l.session.Publish(r, &broker.Publish{Sequence: sequence, Message: p.messages[0]})
		} else {
			l.session.Commit(r, &broker.Transaction{Sequence: sequence, Messages: p.messages, Acks: p.acks})
		}
	}
	if len(s.sent) == 0 && len(s.waiting) == 0 {
		delete(l.streams, s.name)
	}
}

func (l *Link) answered(s *stream, p *publish, reply *broker.Reply) {
	s.sent = without(s.sent, slices.Index(s.sent, p), 1)
	s.cost -= p.cost
	if reply.Window > 0 {
		s.window = reply.Window
	}
	if reply.Err != nil && reply.Err.Code == refusal.Overloaded {
		at, _ := slices.BinarySearchFunc(s.waiting, p.seq, func(w *publish, seq uint64) int { return cmp.Compare(w.seq, seq) })
		s.waiting, s.paused = slices.Insert(s.waiting, at, p), true
		l.charge(p.cost)
	} else {
		s.blocked = s.blocked && len(s.sent)+len(s.waiting) > 0
		p.done(reply.Err)
	}
	if s.paused && len(s.sent) == 0 {
		l.after(overloadPause, func() {
			if s.paused = false; l.streams[s.name] == s {
				l.advance(s)
			}
		})
	}
	l.advance(s)
}

// without removes n items from i on, at no cost if they are the first.
func without[T any](items []T, i, n int) []T {
	if i > 0 {
		return slices.Delete(items, i, i+n)
	}
	clear(items[:n])
	return items[n:]
}

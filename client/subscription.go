package client

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

// subscription is a consumer as one node knows it. Its leases end with it.
type subscription struct {
	consumer *consumer
	link     *link
	id       uint64

	// held is the messages that are started and not settled, and taken the last one's tag.
	held  map[uint64]*Message
	taken uint64
	// ackedThrough is the tag of the last cumulative ack.
	ackedThrough uint64
	// running counts handlers, and lasting those that were already running at the last tick,
	// when taken was takenAtTick.
	running, lasting int
	takenAtTick      uint64

	// acks are the tags for the next write, and batch their confirm.
	acks  []uint64
	batch *settlement
	// stale says that there is progress to report, and listed that the link knows.
	stale, listed bool

	// unanswered counts its settle and stop frames that await a reply.
	unanswered int
	closing    bool
	// ended says why the node no longer knows it.
	ended error
}

func (s *subscription) open() {
	s.link.subscriptions[s.id] = s
	f := s.consumer.source
	f.ID, f.Consumer, f.Idle = s.link.expect(s), s.id, s.consumer.room()
	s.link.send(&f)
}

func (s *subscription) replied(f *wire.Reply) {
	if k := s.consumer; f.Code != "" {
		s.refused(refusalOf(f.Refusal))
	} else if !k.wasReady {
		k.wasReady = true
		close(k.ready)
	}
}

// lost has nothing to do, as a failed link ends its subscriptions itself.
func (*subscription) lost(error) {}

func (s *subscription) refused(refused *Error) {
	k := s.consumer
	s.end(refused)
	if !refused.passing() {
		k.stop(refused)
		return
	}
	time.AfterFunc(max(refused.pause(), tick), func() {
		k.client.mu.Lock()
		defer k.client.mu.Unlock()
		k.subscribe()
	})
}

func (s *subscription) receive(f *wire.Deliver) {
	k := s.consumer
	k.unstarted = append(k.unstarted, newMessage(s, f))
	k.proceed()
}

func (s *subscription) start(m *Message) {
	s.held[m.tag], s.taken = m, m.tag
	s.running++
	s.touch()
}

func (s *subscription) returned(m *Message) {
	s.running--
	if m.tag <= s.takenAtTick {
		s.lasting--
	}
}

// renew is called every tick. Only a long handler causes a renewal, so that a message which
// is merely left unacked does time out.
func (s *subscription) renew() {
	if s.lasting > 0 {
		s.link.send(&wire.Renew{Consumer: s.id})
	}
	s.lasting, s.takenAtTick = s.running, s.taken
}

func (s *subscription) owns(m *Message) bool { return m.subscription == s }

// releaseUnstarted hands back what no handler has seen. It answers a recall, so it sends
// a frame even if there is nothing.
func (s *subscription) releaseUnstarted() {
	if s.closing {
		return
	}
	k := s.consumer
	var tags []uint64
	for _, m := range k.unstarted {
		if s.owns(m) {
			tags = append(tags, m.tag)
		}
	}
	k.unstarted = slices.DeleteFunc(k.unstarted, s.owns)
	for first := true; first || len(tags) > 0; first = false {
		n := min(len(tags), wire.MaxItems)
		s.send(&wire.Settle{Verdict: wire.Released, Tags: tags[:n]}, nil)
		tags = tags[n:]
	}
	k.proceed()
}

// drain lets the subscription finish what it has started, while its successor takes over.
// What a non-durable subscriber handed back would be lost, so it finishes that too.
func (s *subscription) drain() {
	k := s.consumer
	if k.current == s {
		k.current = nil
	}
	if !k.source.Topic || k.source.Durable != "" {
		s.releaseUnstarted()
	}
	k.proceed()
}

// closeIfDone ends a draining or stopping subscription once it has nothing left to do.
// The node then takes back, without spending an attempt, whatever is still held.
func (s *subscription) closeIfDone() {
	k := s.consumer
	if s.closing || s.running > 0 || s.link.err != nil {
		return
	}
	if !k.stopping && (k.current == s || len(s.held) > 0 || slices.ContainsFunc(k.unstarted, s.owns)) {
		return
	}
	if s.batch != nil {
		s.report()
	}
	s.closing = true
	s.unanswered++
	s.link.send(&wire.Stop{ID: s.link.expect(stopping{s}), Consumer: s.id})
}

// stopping waits for the reply to a stop frame.
type stopping struct{ *subscription }

func (s stopping) replied(*wire.Reply) { s.answered() }

var errStopped = refuse(refusal.LeaseExpired, "its consumer has stopped")

func (s *subscription) answered() {
	if s.unanswered--; s.closing && s.unanswered == 0 {
		s.end(errStopped)
	}
}

func (s *subscription) end(cause error) {
	if s.ended != nil {
		return
	}
	k := s.consumer
	s.ended = cause
	if batch := s.batch; batch != nil {
		s.batch, s.acks = nil, nil
		batch.conclude(s.noLease())
	}
	clear(s.held)
	delete(s.link.subscriptions, s.id)
	if k.current == s {
		k.current = nil
	}
	k.unstarted = slices.DeleteFunc(k.unstarted, s.owns)
	k.subscriptions = slices.DeleteFunc(k.subscriptions, func(other *subscription) bool { return other == s })
	if k.current != nil {
		k.current.touch()
	} else if s.link.err != nil {
		k.subscribe()
	}
	k.proceed()
}

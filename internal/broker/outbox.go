package broker

import (
	"context"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// One call of Events returns about this much at most, so that one write can carry it.
const (
	batchBytes  = 256 << 10
	batchEvents = 1024
)

// outbox is what a session has yet to tell its client. A delivery waits here as a small
// reference, and its body is read only when the transport is ready to write it. So a client
// that reads slowly, or not at all, holds almost no memory.
type outbox struct {
	notices []notice
	wake    chan struct{}
	// events counts the notices that are not deliveries.
	events int
}

// notice is an event, or else a lease that is to become a Delivery.
type notice struct {
	event    Event
	consumer *consumer
	tag      uint64
	key      queue.Key
	ref      queue.Ref
}

func (s *Session) send(event Event) { s.post(notice{event: event}) }

func (s *Session) post(n notice) {
	if s.ended != nil {
		return
	}
	if n.event != nil {
		s.events++
	}
	if s.notices = append(s.notices, n); len(s.notices) == 1 || n.event != nil && len(s.broker.memory.starved) > 0 {
		s.signal()
	}
}

func (s *Session) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Events waits for something to tell the client, and appends a batch of it to buf[:0]. Only
// one goroutine may call it. Its error is ctx's, or the *refusal.Error that ended the session.
func (s *Session) Events(ctx context.Context, buf []Event) ([]Event, error) {
	clear(buf)
	for {
		events, ended := s.collect(buf[:0])
		switch {
		case len(events) > 0:
			return events, nil
		case ended != nil:
			return events, ended
		}
		select {
		case <-s.wake:
		case <-ctx.Done():
			return events, ctx.Err()
		}
	}
}

func (s *Session) collect(events []Event) ([]Event, *refusal.Error) {
	b, deliveries := s.broker, spareLoads.Get().(*loads)
	defer deliveries.free()
	b.replica.Lock()
	b.memory.repay(s)
	events, ended := s.takeNotices(events, deliveries), s.ended
	b.replica.Unlock()
	return deliveries.fill(b.replica, events), ended
}

// takeNotices fills a batch, in which a delivery is as yet a nil. Deliveries that find no memory keep
// their order, and the other events pass them.
func (s *Session) takeNotices(events []Event, deliveries *loads) []Event {
	b := s.broker
	var kept []notice
	next := 0
	for ; next < len(s.notices) && len(events) < batchEvents && s.borrowed < batchBytes && (kept == nil || s.events > 0); next++ {
		switch n := &s.notices[next]; {
		case n.event != nil:
			if _, isReply := n.event.(*Reply); isReply {
				s.requests--
			}
			events = append(events, n.event)
			s.events--
		case !n.consumer.holds(n.tag):
		case kept != nil || !b.memory.lend(s, n.ref.Size.Int64()):
			kept = append(kept, *n)
		default:
			deliveries.add(b.replica.State(), n, len(events))
			events = append(events, nil)
			n.consumer.sent(n.tag)
			n.recordWait()
		}
	}
	s.dropNotices(next, kept)
	return events
}

// dropNotices replaces the first n notices with those that are kept.
func (o *outbox) dropNotices(n int, kept []notice) {
	n -= len(kept)
	copy(o.notices[n:], kept)
	o.notices = dropFirst(o.notices, n)
}

package send

import (
	"cmp"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/transport/internal/request"
)

// Publish is messages and acks that take effect together or not at all.
type Publish struct {
	Messages []message.Message
	Acks     []broker.Ack
	// These are as for fsm.Publish.
	Branch  fsm.Branch
	Prepare bool
	// Seq is its number in its stream, if the client gives one, which may be out of order. If it is 0, Add does.
	Seq uint64
	// Resent says that the client may have sent it on an earlier connection.
	Resent bool
	Done   request.Done

	cost int
	// arrival counts the connection's publishes.
	arrival uint64
}

// stream is publishes that keep their order. The broker knows it as a producer.
type stream struct {
	name    string
	waiting []*Publish // in the order of arrival
	// sent is with the broker and unanswered, and its cost counts against window.
	sent     []*Publish
	sentCost int
	window   int
	// unordered says that the client gives the numbers.
	unordered bool

	blocked bool // by a limit or a quota
	paused  bool // by an overloaded node
	// sending says that a goroutine is passing publishes to the broker, outside the lock. No
	// other may, or they could arrive out of order.
	sending bool
}

func (s *stream) empty() bool { return len(s.waiting)+len(s.sent) == 0 }

// next moves the first waiting publish to sent and returns it, or nil if it must wait. One that
// is larger than the window goes alone.
func (s *stream) next() *Publish {
	if s.paused || len(s.waiting) == 0 || len(s.sent) > 0 && s.sentCost+s.waiting[0].cost > s.window {
		return nil
	}
	p := s.waiting[0]
	s.waiting[0], s.waiting = nil, s.waiting[1:]
	s.sent, s.sentCost = append(s.sent, p), s.sentCost+p.cost
	return p
}

// answered takes p out of sent. It is nearly always the first, which then costs no copy.
func (s *stream) answered(p *Publish) {
	if i := slices.Index(s.sent, p); i == 0 {
		s.sent[0], s.sent = nil, s.sent[1:]
	} else {
		s.sent = slices.Delete(s.sent, i, i+1)
	}
	s.sentCost -= p.cost
}

// requeue puts a publish that was shed back in its place.
func (s *stream) requeue(p *Publish) {
	at, _ := slices.BinarySearchFunc(s.waiting, p, func(a, b *Publish) int { return cmp.Compare(a.arrival, b.arrival) })
	s.waiting = slices.Insert(s.waiting, at, p)
}

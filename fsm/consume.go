package fsm

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// Subscribe adds a consumer, and its queue or subscription if that is new.
type Subscribe struct {
	// Consumer is the proposing node's own number for it.
	Consumer uint64
	Queue    destination.Name
	Kind     queue.Kind
	Credit   queue.Credit
	Traits   queue.Traits
	// IfExists refuses it where the queue would have to be made.
	IfExists bool
}

func (*Subscribe) kind() kind { return kindSubscribe }

// Code lists the logged fields.
func (s *Subscribe) Code(c *codec.Coder) {
	codec.Int(c, &s.Consumer)
	codec.String(c, &s.Queue)
	codec.Enum(c, &s.Kind, queue.Subscriber)
	s.Credit.Code(c)
	s.Traits.Code(c)
	codec.Bool(c, &s.IfExists)
}

func (s *Subscribe) apply(m *Machine, from Address) {
	if refused := s.check(m); refused != nil {
		m.effects.reply(from, refused)
		return
	}
	m.queues.attach(&queue.Consumer{ID: from.consumer(s.Consumer), Queue: s.Queue, Traits: s.Traits}, s.Kind, s.Credit)
	m.effects.reply(from, nil)
}

func (s *Subscribe) check(m *Machine) *refusal.Error {
	switch {
	case m.queues.peek(s.Queue) != nil:
		return nil
	case s.IfExists:
		return NoQueue(s.Queue)
	case m.queues.full():
		return tooManyQueues(s.Queue)
	}
	return m.ephemerals.check(destination.Destination{Name: destination.Name(s.Queue.PolicyName()), Topic: s.Kind != queue.Plain})
}

// Settle ends some of a consumer's leases, or none, and sets its credit in the same step.
type Settle struct {
	Consumer uint64
	Tags     []uint64
	Ending   queue.Ending
	Credit   queue.Credit
}

func (*Settle) kind() kind { return kindSettle }

// Code lists the logged fields.
func (s *Settle) Code(c *codec.Coder) {
	codec.Int(c, &s.Consumer)
	codec.Slice(c, &s.Tags, codec.Int)
	s.Ending.Code(c)
	s.Credit.Code(c)
}

func (s *Settle) apply(m *Machine, from Address) {
	missing := len(s.Tags)
	if c, q := m.queues.editConsumer(from.consumer(s.Consumer)); c != nil {
		missing = q.Settle(&m.queues.env, c, s.Tags, &s.Ending)
		q.SetCredit(c, s.Credit)
	}
	if missing > 0 {
		m.effects.reply(from, LeasesExpired(missing))
		return
	}
	m.effects.reply(from, nil)
}

// LeasesExpired is the refusal for settling deliveries that are no longer held.
func LeasesExpired(n int) *refusal.Error {
	return refusal.New(refusal.LeaseExpired, "%d of the deliveries were no longer held: they were settled already, or taken back "+
		"to be delivered again; settle each once, and within the queue's ack_timeout", n)
}

// Detach ends a consumer.
type Detach struct {
	Consumer uint64
	// Died says that it vanished rather than stopped.
	Died bool
	// Seen is the last tag that it may have started.
	Seen uint64
}

func (*Detach) kind() kind { return kindDetach }

// Code lists the logged fields.
func (d *Detach) Code(c *codec.Coder) {
	codec.Int(c, &d.Consumer)
	codec.Bool(c, &d.Died)
	codec.Int(c, &d.Seen)
}

func (d *Detach) apply(m *Machine, from Address) {
	if c := m.queues.consumers.Peek(from.consumer(d.Consumer)); c != nil {
		m.queues.detach(c, d.Died, d.Seen)
	}
	m.effects.reply(from, nil)
}

package fsm

import (
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// longName is the length past which a subscription, as to a long list of topics, needs room in the
// metadata. The number of queues bounds the others.
const longName = 1024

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
	// Client says who it is, in words for an operator.
	Client string
	// Selector is the consumer's. Selects makes it the durable subscription's own.
	Selector queue.Selector
	Selects  bool
	// Virtual is as for a queue.Interest.
	Virtual bool
	// Retroactive has a new subscription begin with what its topics keep.
	Retroactive bool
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
	codec.Added(c, codec.Stepwise, &s.Client, codec.String)
	codec.AddedRecord(c, codec.Stepwise, &s.Selector)
	codec.Added(c, codec.Stepwise, &s.Selects, codec.Bool)
	codec.Added(c, codec.Stepwise, &s.Virtual, codec.Bool)
	codec.Added(c, codec.Stepwise, &s.Retroactive, codec.Bool)
}

func (s *Subscribe) apply(m *Machine, from Address) {
	if refused := s.check(m, from.consumer(s.Consumer)); refused != nil {
		m.effects.reply(from, refused)
		return
	}
	if s.Virtual && m.env.Stepwise() && s.Queue.IsSubscription() && m.queues.peek(s.Queue) == nil {
		m.routes.AddStandIn(s.Queue) // first, as its policy follows from that
		m.queues.need(s.Queue, s.Kind).Interest.Virtual = true
	}
	if s.Retroactive && m.env.Stepwise() && s.Queue.IsSubscription() && m.queues.peek(s.Queue) == nil {
		m.startRecovery(m.queues.need(s.Queue, s.Kind))
	}
	if m.env.Stepwise() && s.Kind != queue.Subscriber {
		s.declareInterest(m, m.queues.need(s.Queue, s.Kind))
	}
	m.queues.attach(&queue.Consumer{ID: from.consumer(s.Consumer), Queue: s.Queue, Client: s.Client, Traits: s.Traits}, s.Kind, s.Credit)
	m.effects.reply(from, nil)
}

func (s *Subscribe) declareInterest(m *Machine, q *queue.Queue) {
	switch {
	case s.Selector.Text != "" && !slices.Contains(q.Interest.Selectors, s.Selector) && m.accounts.Meters.Full(account.QueueMetadata):
		q.Interest.Widen()
	case !s.Selects:
		q.Remember(m.env, s.Selector)
	case q.Select(m.env, s.Selector):
		m.queues.purge(q, false)
	}
	m.routes.UseSelectors(q.Name, q.Interest.Selectors)
}

func (s *Subscribe) check(m *Machine, id queue.ConsumerID) *refusal.Error {
	switch {
	case m.queues.consumers.Peek(id) != nil:
		return refusal.New(refusal.BadRequest, "consumer %d exists already; give each its own number", id.Number)
	case m.queues.peek(s.Queue) != nil:
		return nil
	case s.IfExists:
		return NoQueue(s.Queue)
	case !m.queues.makeRoom(1):
		return tooManyQueues(s.Queue)
	case len(s.Queue) > longName && m.accounts.Meters.Full(account.QueueMetadata):
		return m.accounts.Meters.NoRoom(account.QueueMetadata)
	}
	return m.ephemerals.check(destination.Destination{Name: destination.Name(s.Queue.PolicyName()), Topic: s.Kind != queue.Plain})
}

// Settle gives a verdict on some of a consumer's leases, or none, and sets its credit in the same step.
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
		missing = s.end(m, q, c)
		q.SetCredit(c, s.Credit)
	}
	if missing > 0 {
		m.effects.reply(from, LeasesExpired(missing))
		return
	}
	m.effects.reply(from, nil)
}

// end deals with the leases at once, unless the entry has had its fill of that.
func (s *Settle) end(m *Machine, q *queue.Queue, c *queue.Consumer) (missing int) {
	const few = 2
	steps := len(s.Tags) * (1 + len(q.Policy().DeliveryQuotas))
	promptly, spent := len(s.Tags) <= few || steps <= m.room.settles || !m.env.Stepwise(), m.env.Spent
	switch {
	case s.Ending.Verdict.Keeps():
		missing = q.Fault(m.env, c, s.Tags, &s.Ending, promptly)
	case promptly:
		missing = q.Settle(m.env, c, s.Tags, &s.Ending)
	default:
		leases, missing := q.SettleLater(c, s.Tags, &s.Ending)
		m.queues.handBack(refOf(q), leases)
		m.jobs.pay(steps)
		return missing
	}
	m.room.settles -= m.env.Spent - spent
	return missing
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
	// Started is as for a queue.Departure.
	Started int
}

func (*Detach) kind() kind { return kindDetach }

// Code lists the logged fields.
func (d *Detach) Code(c *codec.Coder) {
	codec.Int(c, &d.Consumer)
	codec.Bool(c, &d.Died)
	codec.Int(c, &d.Seen)
	codec.Added(c, codec.Stepwise, &d.Started, codec.Int)
}

func (d *Detach) apply(m *Machine, from Address) {
	if c := m.queues.consumers.Peek(from.consumer(d.Consumer)); c != nil {
		m.queues.detach(c, queue.Departure{Died: d.Died, Seen: d.Seen, Started: d.Started})
	}
	m.effects.reply(from, nil)
}

package fsm

import (
	"cmp"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// Publish stores messages and acks deliveries, all or none. One message with no acks is a
// plain publish; anything else is a transaction.
type Publish struct {
	Stream
	User string
	// MayBlock makes a lack of room block the publish, where it would be refused.
	MayBlock bool
	Messages []Message
	Acks     []Ack
}

// Message is one message of a Publish.
type Message struct {
	Destination   string
	Topic         bool
	Key           queue.Key
	DedupID       string
	NonPersistent bool
	Priority      uint8
	Delay, TTL    time.Duration
	// DeadLetter stands in for the default dead-letter queue.
	DeadLetter string
	// Size is what it is charged to store or temp: its own bytes and StoredOverhead.
	Size int64
	// Head and Tail together are an encoded queue.Content. After decoding it is all in Tail.
	Head, Tail []byte
}

// Ack names one lease.
type Ack struct {
	Consumer queue.ConsumerID
	Tag      uint64
}

func (*Publish) kind() kind { return kindPublish }

// Code lists the logged fields.
func (p *Publish) Code(c *codec.Coder) {
	p.Stream.Code(c)
	codec.String(c, &p.User)
	codec.Bool(c, &p.MayBlock)
	codec.Records(c, &p.Messages)
	codec.Records(c, &p.Acks)
}

// Code lists the logged fields.
func (m *Message) Code(c *codec.Coder) {
	codec.String(c, &m.Destination)
	codec.Bool(c, &m.Topic)
	m.Key.Code(c)
	codec.String(c, &m.DedupID)
	codec.Bool(c, &m.NonPersistent)
	codec.Int(c, &m.Priority)
	codec.Int(c, &m.Delay)
	codec.Int(c, &m.TTL)
	codec.String(c, &m.DeadLetter)
	codec.Int(c, &m.Size)
	codec.Joined(c, &m.Head, &m.Tail)
}

// Code lists the logged fields.
func (a *Ack) Code(c *codec.Coder) {
	a.Consumer.Code(c)
	codec.Int(c, &a.Tag)
}

func (p *Publish) apply(m *Machine, from Address) {
	answer := m.inStream(&p.Stream, func() Answer { return m.publish(p, from.Owner) })
	answer.To = from
	m.answer(answer)
}

func (m *Machine) publish(p *Publish, owner uint64) Answer {
	if refused := cmp.Or(m.checkAcks(p.Acks), m.checkDestinations(p.Messages)); refused != nil {
		return Answer{Outcome: Outcome{Refusal: refused}}
	}
	m.claims = m.Demand(p, m.claims[:0])
	if shortage, short := m.Shortage(m.claims, nil, m.env.Now, owner); short {
		if p.MayBlock && !shortage.Final {
			return Answer{Blocked: true}
		}
		return Answer{Outcome: Outcome{Refusal: m.RefusalFor(shortage)}}
	}
	// A leaky bucket paces a queue by delaying each message until its slot.
	var pace time.Duration
	for _, claim := range m.claims {
		if claim.Kind == QuotaMeter {
			verdict, _ := m.charge(claim.CounterID, claim.Amount, anyDelay)
			pace = max(pace, verdict.Delay)
		}
	}
	for _, ack := range p.Acks {
		c := m.consumers.Edit(ack.Consumer)
		m.editQueue(c.Queue).Settle(&m.env, c, []uint64{ack.Tag}, &queue.Ending{Verdict: queue.Done})
	}
	outcome := Outcome{ID: m.bodies.NextID()}
	for i := range p.Messages {
		if earlier := m.enqueue(&p.Messages[i], pace); earlier != 0 && len(p.Messages) == 1 {
			outcome = Outcome{ID: earlier, Duplicate: true}
		}
	}
	return Answer{Outcome: outcome}
}

func (m *Machine) checkAcks(acks []Ack) *refusal.Error {
	for _, ack := range acks {
		if m.lease(ack) == nil {
			return refusal.New(refusal.LeaseExpired, "the transaction acks a delivery that its consumer no longer holds, "+
				"so none of it took effect; do the work again when the message is redelivered")
		}
	}
	return nil
}

func (m *Machine) checkDestinations(messages []Message) *refusal.Error {
	for i := range messages {
		if refused := m.checkTemporary(messages[i].Destination, messages[i].Topic); refused != nil {
			return refused
		}
	}
	return cmp.Or(m.checkQueueCount(messages), m.checkFallbacks(messages))
}

func (m *Machine) lease(ack Ack) *queue.Lease {
	if c := m.consumers.Peek(ack.Consumer); c != nil {
		return c.Lease(ack.Tag)
	}
	return nil
}

// enqueue stores a message, or returns the id of the earlier one that it duplicates. Either
// way it uses up one id.
func (m *Machine) enqueue(msg *Message, pace time.Duration) (earlier uint64) {
	if earlier = m.duplicate(msg); earlier != 0 {
		m.bodies.Add(nil)
		return earlier
	}
	r := m.route(msg.Destination, msg.Topic)
	m.remember(msg, m.bodies.NextID(), r.policy.DedupWindow)
	if msg.Topic && len(r.targets) == 0 {
		m.bodies.Add(nil)
		return 0
	}
	ref := queue.Ref{ID: m.bodies.Add(msg.Tail), Size: msg.Size, Priority: msg.Priority, Published: m.env.Now}
	if msg.TTL > 0 {
		ref.Expires = m.env.Now + int64(msg.TTL)
	}
	if msg.NonPersistent {
		ref.Flags |= queue.NonPersistent
	}
	if msg.DeadLetter != "" {
		ref.Fallback = m.fallbackNumber(msg.DeadLetter)
	}
	*m.used(&ref) += ref.Size
	at := m.env.Now + int64(max(msg.Delay, pace))
	if msg.Topic {
		m.fanOut(r.targets, msg.Key, ref, at)
		return 0
	}
	q := m.needQueue(msg.Destination, queue.Plain)
	q.Counts.Published++
	q.Add(&m.env, msg.Key, ref, at)
	return 0
}

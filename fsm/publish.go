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
func (a *Ack) Code(c *codec.Coder) {
	a.Consumer.Code(c)
	codec.Int(c, &a.Tag)
}

func (p *Publish) apply(m *Machine, from Address) {
	answer := m.producers.inStream(&p.Stream, func() Answer { return p.decide(m, from.Owner) })
	answer.To = from
	m.effects.answer(answer)
}

func (p *Publish) decide(m *Machine, owner uint64) Answer {
	if refused := p.check(m); refused != nil {
		return Answer{Outcome: Outcome{Refusal: refused}}
	}
	m.claims = p.demand(m, m.claims[:0])
	if shortage, short := m.accounts.Meters.Shortage(m.claims, nil, m.root.Time, owner); short {
		if p.MayBlock && !shortage.Final {
			return Answer{Blocked: true}
		}
		return Answer{Outcome: Outcome{Refusal: m.accounts.Meters.Refusal(shortage)}}
	}
	delay := m.accounts.Quotas.ChargePublish(m.claims)
	for _, ack := range p.Acks {
		c, q := m.queues.editConsumer(ack.Consumer)
		q.Settle(&m.queues.env, c, []uint64{ack.Tag}, &queue.Ending{Verdict: queue.Done})
	}
	outcome := Outcome{ID: m.messages.bodies.NextID()}
	for i := range p.Messages {
		if earlier := m.enqueue(&p.Messages[i], delay); earlier != 0 && len(p.Messages) == 1 {
			outcome = Outcome{ID: earlier, Duplicate: true}
		}
	}
	return Answer{Outcome: outcome}
}

func (p *Publish) check(m *Machine) *refusal.Error {
	for _, ack := range p.Acks {
		if m.queues.lease(ack) == nil {
			return refusal.New(refusal.LeaseExpired, "the transaction acks a delivery that its consumer no longer holds, "+
				"so none of it took effect; do the work again when the message is redelivered")
		}
	}
	for i := range p.Messages {
		if refused := m.ephemerals.check(p.Messages[i].Destination()); refused != nil {
			return refused
		}
	}
	return cmp.Or(m.queues.checkCount(p.Messages), m.messages.checkFallbacks(p.Messages))
}

// enqueue stores a message, or returns the id of the earlier one that it duplicates. Either
// way it uses up one id.
func (m *Machine) enqueue(msg *Message, delay time.Duration) (earlier uint64) {
	if earlier = m.messages.duplicate(msg); earlier != 0 {
		m.messages.skip()
		return earlier
	}
	r := m.queues.route(msg.Destination())
	m.messages.remember(msg, r.Policy.DedupWindow)
	switch key, at := queue.Key(msg.Key), m.root.Time+int64(max(msg.Delay, delay)); {
	case !msg.Topic:
		m.queues.add(msg.To, key, m.messages.add(msg, 1), at)
	case len(r.Audiences) > 0:
		m.fanOut(r.Targets(), key, m.messages.add(msg, r.Width()), at)
	default:
		m.messages.skip()
	}
	return 0
}

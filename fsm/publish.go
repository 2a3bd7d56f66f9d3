package fsm

import (
	"cmp"
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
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
	// Branch is set for an XA transaction. It is committed in one phase, unless Prepare leaves that to a Complete.
	Branch  Branch
	Prepare bool
	// Checkpoint is set for messages that are migrated from another broker.
	Checkpoint *Checkpoint

	// frees is the room that a Fire gives back for it.
	frees []account.Claim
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
	codec.AddedRecord(c, codec.Stepwise, &p.Branch)
	codec.Added(c, codec.Stepwise, &p.Prepare, codec.Bool)
	codec.Added(c, codec.Stepwise, &p.Checkpoint, codec.Optional)
}

// Code lists the logged fields.
func (a *Ack) Code(c *codec.Coder) {
	a.Consumer.Code(c)
	codec.Int(c, &a.Tag)
}

func (p *Publish) apply(m *Machine, from Address) {
	m.effects.Work.items += len(p.Messages) + len(p.Acks)
	answer := m.producers.inStream(&p.Stream, func() Answer { return p.decide(m, from.Owner) })
	answer.To = from
	m.effects.answer(answer)
}

func (p *Publish) decide(m *Machine, owner uint64) Answer {
	if answer, answered := m.branches.answerFor(p); answered {
		return answer
	}
	if refused := p.check(m); refused != nil {
		return Answer{Outcome: Outcome{Refusal: refused}}
	}
	for i := range p.Messages {
		if m.undecided(&p.Messages[i]) {
			return Answer{Blocked: true}
		}
	}
	pushes := p.extraPushes(m)
	switch {
	case pushes > maxPushes:
		return Answer{Outcome: Outcome{Refusal: refusal.New(refusal.TooLarge, "the transaction's messages would be forwarded, or go to different lists of topics, "+
			"more than %d times in all; commit fewer at a time, or have the subscriptions name the same topics", maxPushes)}}
	case pushes > 0 && m.room.feeds <= 0:
		return Answer{Blocked: true}
	}
	m.claims = p.netDemand(m, m.claims[:0])
	if shortage, short := m.accounts.Meters.Shortage(m.claims, nil, m.env.Now, owner); short {
		if p.MayBlock && !shortage.Final {
			return Answer{Blocked: true}
		}
		return Answer{Outcome: Outcome{Refusal: m.accounts.Meters.Refusal(shortage)}}
	}
	m.checkpoints.advance(p.Checkpoint)
	m.room.feeds -= pushes
	m.effects.Work.items += pushes / 4
	delay := m.accounts.Quotas.ChargePublish(m.claims)
	if m.branches.intercept(p, delay) {
		return Answer{Branch: Prepared}
	}
	for _, ack := range p.Acks {
		c, q := m.queues.editConsumer(ack.Consumer)
		q.Settle(m.env, c, []uint64{ack.Tag}, &queue.Ending{Verdict: queue.Done})
	}
	outcome, lanes := Outcome{ID: m.messages.bodies.NextID()}, p.newLanes()
	for i := range p.Messages {
		if earlier := m.enqueue(&p.Messages[i], delay, lanes); earlier != 0 && len(p.Messages) == 1 {
			outcome = Outcome{ID: earlier, Duplicate: true}
		}
	}
	return Answer{Outcome: outcome}
}

// Subscriptions that name different lists of topics have a feed each, and a publish puts its message
// on all of those at once, as it does into the queues of routes. Beyond a few for each message, an entry
// takes feedPushes and sends the rest of its publishes back, and one transaction may need maxPushes.
const (
	freePushes = 4
	freeQueues = 8
	feedPushes = 4096
	maxPushes  = 1 << 18
)

func (p *Publish) extraPushes(m *Machine) (pushes int) {
	for i := 0; i < len(p.Messages) && pushes <= maxPushes && m.env.Stepwise(); i++ {
		if msg := &p.Messages[i]; msg.Topic || m.forwards(msg) {
			h := m.holdersOf(msg)
			pushes += max(len(h.audiences)-freePushes, 0) + max(len(h.queues)+len(h.archived)-freeQueues, 0)
		}
	}
	return pushes
}

// maxMessageSize is far above what a node accepts, and keeps a meter from saturating, after which it
// could not return to 0.
const maxMessageSize = 1 << 32

func (p *Publish) check(m *Machine) *refusal.Error {
	if refused := p.checkMigration(m); refused != nil {
		return refused
	}
	for _, ack := range p.Acks {
		if m.queues.lease(ack) == nil {
			return refusal.New(refusal.LeaseExpired, "the transaction acks a delivery that its consumer no longer holds, "+
				"so none of it took effect; do the work again when the message is redelivered")
		}
	}
	for i := range p.Messages {
		if priority := p.Messages[i].Priority; priority < 0 || priority >= queue.Priorities {
			return refusal.New(refusal.BadRequest, "there is no priority %d; use 0 to %d", priority, queue.Priorities-1)
		}
		if size := p.Messages[i].Size; size.Int64() < 0 || size.Exceeds(maxMessageSize) {
			return refusal.New(refusal.BadRequest, "no message has a size of %d bytes; give its own", size.Int64())
		}
		if refused := m.ephemerals.check(p.Messages[i].Destination()); refused != nil {
			return refused
		}
	}
	return cmp.Or(m.makeRoomFor(p.Messages), m.messages.checkFallbacks(p.Messages))
}

// enqueue stores a message, or returns the id of the earlier one that it duplicates. Either
// way it uses up one id.
func (m *Machine) enqueue(msg *Message, delay time.Duration, lanes lanes) (earlier uint64) {
	if earlier = m.messages.duplicate(msg); earlier != 0 {
		m.messages.skip()
		return earlier
	}
	m.reportPublish(msg)
	m.messages.remember(msg, m.queues.route(msg.Destination()).Policy.DedupWindow)
	h := m.holdersOf(msg)
	if h.count+len(h.archived) == 0 {
		m.messages.skip()
		return 0
	}
	key, at := queue.Key(msg.Key), sat.Latest(msg.due(m.env.Now), m.env.Now.Add(delay))
	ref := m.storeFor(&h, msg, at)
	if len(h.audiences) > 0 { // first, as a queue that is made below may join one
		m.fanOut(h.audiences, parcel{key: key, ref: ref, at: at, weight: msg.weight(h.count, lanes.add(msg)), verdicts: m.verdictsOf(msg)})
	}
	for i, name := range h.queues {
		if m.queues.add(name, key, ref, at); i > 0 {
			m.effects.Work.items++
			m.store.Retain(refWeight)
		}
	}
	return 0
}

// makeRoomFor is for the queues that messages would create.
func (m *Machine) makeRoomFor(messages []Message) *refusal.Error {
	most := len(messages)
	for i := range messages {
		if m.forwards(&messages[i]) {
			most += len(m.ends(&messages[i]))
		}
	}
	if m.queues.table.Len()+most <= maxQueues {
		return nil
	}
	var ends []destination.Destination
	for i := range messages {
		ends = append(ends, m.ends(&messages[i])...)
	}
	return m.queues.makeRoomFor(ends)
}

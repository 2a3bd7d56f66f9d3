package fsm

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

const (
	// MaxInDoubt bounds the branches that are prepared or heuristic, and maxFootprint the memory of their records.
	MaxInDoubt   = 10_000
	maxFootprint = 64 << 20
	// itemFootprint is what a lease or a claim takes in memory, beyond its weight.
	itemFootprint = 128
	// namedDestinations is how many a branch remembers, for an operator to know it by.
	namedDestinations = 4
)

// prepared is a branch in doubt. It stays in memory, and its messages do not.
type prepared struct {
	xid              Xid
	state            BranchState
	user, work, link string
	// at is when it was prepared, and notBefore when the publish quotas that it was charged to let its messages go.
	at, notBefore sat.Time
	// committing says that some of its messages have gone out, which leaves only one way to end it.
	committing bool

	messages, acks int
	bytes          sat.Size
	to             []destination.Name
	// room is what its messages will take on each meter.
	room    []account.Claim
	escrows []escrow
}

func (p *prepared) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.String(c, &p.xid)
	codec.Enum(c, &p.state, HeuristicRollback)
	codec.String(c, &p.user)
	codec.String(c, &p.work)
	codec.String(c, &p.link)
	p.at.Code(c)
	p.notBefore.Code(c)
	codec.Bool(c, &p.committing)
	codec.Int(c, &p.messages)
	codec.Int(c, &p.acks)
	p.bytes.Code(c)
	codec.Slice(c, &p.to, codec.String)
	codec.Slice(c, &p.room, func(c *codec.Coder, claim *account.Claim) {
		codec.Enum(c, &claim.Kind, account.KeyMeter)
		claim.CounterID.Code(c)
		claim.Amount.Code(c)
	})
	codec.Records(c, &p.escrows)
}

func weighPrepared(_ int, p *prepared) int {
	weight := 4*queue.RecordWeight + 3*len(p.xid) + len(p.user) + len(p.work) + len(p.link)
	for _, name := range p.to {
		weight += len(name)
	}
	for i := range p.room {
		weight += 8 + len(p.room[i].Name) + len(p.room[i].Key)
	}
	for i := range p.escrows {
		weight += p.escrows[i].weight() + p.escrows[i].leases.Weight()
	}
	return weight
}

// escrow is a branch's acks of one consumer.
type escrow struct {
	queueRef
	leases *queue.Escrow
}

func (e *escrow) Code(c *codec.Coder) {
	e.queueRef.Code(c)
	codec.Optional(c, &e.leases)
}

// staged is the messages of a prepared branch, as they were logged. They get their ids when it commits, and so their
// places in their queues. It has no meter of its own, as they are charged to store or temp.
type staged struct {
	level   codec.Level
	encoded []byte
}

func (s *staged) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codeLevel(c, &s.level)
	if codec.Bytes(c, &s.encoded); c.Reading() {
		s.encoded = bytes.Clone(s.encoded)
	}
}

type messageList []Message

func (l *messageList) Code(c *codec.Coder) {
	codec.Slice(c, (*[]Message)(l), func(c *codec.Coder, msg *Message) {
		msg.Code(c)
		codec.Slice(c, &msg.pinned, func(c *codec.Coder, end *destination.Destination) {
			codec.String(c, &end.Name)
			codec.Bool(c, &end.Topic)
		})
	})
}

// pin fixes a message's routes, since those are where it holds room, and a new policy would outdate its verdicts. It
// reports false for a message that routes drop.
func (m *Machine) pin(msg *Message) bool {
	if msg.Unrouted = !m.forwards(msg); msg.Unrouted {
		return true
	}
	msg.pinned = m.follow(msg)
	return len(msg.pinned) > 0
}

func (bs *branches) stage(xid Xid, messages []Message) {
	s := new(staged)
	s.encoded, s.level = new(codec.Coder).Append(nil, (*messageList)(&messages))
	bs.m.store.Retain(len(s.encoded))
	bs.staged.Put(xid, s)
}

// read returns messages that share the memory of s.
func (s *staged) read() (messages []Message) {
	if err := new(codec.Coder).Decode(s.level, s.encoded, (*messageList)(&messages)); err != nil {
		panic(err) // it was encoded from messages, and has been under a checksum since
	}
	return messages
}

// answerFor answers a publish whose branch cannot be prepared or committed, or has been already.
func (bs *branches) answerFor(p *Publish) (_ Answer, answered bool) {
	if p.Branch.Xid == "" {
		return Answer{}, false
	}
	state, refused := bs.admit(&p.Branch, p.User)
	if refused == nil && state <= Active && p.Prepare && (bs.inDoubt.Len() >= MaxInDoubt || bs.footprint >= maxFootprint) {
		refused = refusal.New(refusal.TooLarge, "the cluster has %d XA transactions in doubt, and no room for more; "+
			"have their coordinators recover them, or see `sluice xa list`", bs.inDoubt.Len())
	}
	return Answer{Outcome: Outcome{Refusal: refused, Duplicate: state > Active}, Branch: state}, refused != nil || state > Active
}

// demand appends what a branch needs beyond a plain transaction. It reports false for one that needs no room at all, so
// that a replay does not wait for the room which it holds itself.
func (bs *branches) demand(p *Publish, claims []account.Claim) (_ []account.Claim, needsRoom bool) {
	if p.Branch.Xid == "" {
		return claims, true
	}
	if state, refused, _ := bs.look(&p.Branch, p.User); refused != nil || state > Active {
		return claims, false
	}
	var own []account.Claim
	topics := map[destination.Name]load{}
	for i := 0; p.Prepare && i < len(p.Messages); i++ {
		// A message that nobody wants is staged all the same, as somebody may by the commit.
		msg, usage := &p.Messages[i], account.UsageID(p.Messages[i].NonPersistent)
		own = msg.demand(bs.m, p.User, own[:0], topics)
		if !slices.ContainsFunc(own, func(c account.Claim) bool { return c.MeterID == usage }) && bs.m.messages.duplicate(msg) == 0 {
			claims = append(claims, account.Claim{MeterID: usage, Amount: msg.Size})
		}
	}
	return claims, true
}

// intercept sees a publish that has been admitted and charged to its quotas. It reports whether it has prepared it.
func (bs *branches) intercept(p *Publish, delay time.Duration) bool {
	if p.Branch.Xid == "" {
		return false
	}
	if bs.forget(p.Branch.Xid); !p.Prepare {
		return false
	}
	m := bs.m
	b := &prepared{
		xid: p.Branch.Xid, state: Prepared, user: p.User, work: p.Branch.Work, link: p.Branch.Link, at: m.env.Now, notBefore: m.env.Now.Add(delay),
	}
	fresh := &Publish{User: p.User}
	for _, msg := range p.Messages {
		if m.messages.duplicate(&msg) == 0 && m.pin(&msg) {
			fresh.Messages = append(fresh.Messages, msg)
			b.add(m, &msg)
		}
	}
	if b.room = bs.roomFor(fresh); b.messages > 0 {
		bs.stage(b.xid, fresh.Messages)
	}
	b.takeLeases(m, p.Acks)
	bs.inDoubt.Put(b.xid, b)
	bs.hold(b, 1)
	return true
}

func (p *prepared) add(m *Machine, msg *Message) {
	p.messages++
	p.bytes.Add(msg.Size)
	if len(p.to) < namedDestinations && !slices.Contains(p.to, msg.To) {
		p.to = append(p.to, msg.To)
	}
	if msg.DeadLetter != "" {
		m.messages.fallbackNumber(msg.DeadLetter) // the list may be full by the commit
	}
}

func (p *prepared) takeLeases(m *Machine, acks []Ack) {
	tags := map[queue.ConsumerID][]uint64{}
	for _, ack := range acks {
		tags[ack.Consumer] = append(tags[ack.Consumer], ack.Tag)
	}
	for _, id := range slices.SortedFunc(maps.Keys(tags), queue.ConsumerID.Compare) {
		c, q := m.queues.editConsumer(id)
		slices.Sort(tags[id])
		leases := q.Escrow(m.env, c, tags[id])
		p.escrows, p.acks = append(p.escrows, escrow{refOf(q), leases}), p.acks+leases.Len()
	}
}

// roomFor sums what messages will take. Quotas are charged once and for all, so they hold nothing.
func (bs *branches) roomFor(p *Publish) (room []account.Claim) {
	m, topics := bs.m, map[destination.Name]load{}
	for i := range p.Messages {
		room = p.Messages[i].demand(m, p.User, room, topics)
	}
	room = slices.DeleteFunc(room, func(c account.Claim) bool { return c.Kind != account.QueueMeter && c.Kind != account.KeyMeter })
	queues, dedups := p.weigh(m, false)
	for i := range p.Messages {
		msg := &p.Messages[i]
		room = append(room, account.Claim{MeterID: account.UsageID(msg.NonPersistent), Amount: msg.Size})
		queues.Add(sat.SizeOf(len(msg.To) + len(msg.DeadLetter) + len(msg.Verdicts.Matched)))
		for _, end := range msg.pinned {
			queues.Add(sat.SizeOf(len(end.Name)))
		}
	}
	for topic, l := range topics {
		for _, audience := range m.routes.To(destination.Destination{Name: topic, Topic: true}).Audiences {
			room = append(room, account.Claim{MeterID: audienceID(audience.Source), Amount: l.bytes})
		}
	}
	return slices.Clone(account.Sum(append(room,
		account.Claim{MeterID: account.MetadataID(account.QueueMetadata), Amount: queues},
		account.Claim{MeterID: account.MetadataID(account.DedupMetadata), Amount: dedups})))
}

// audienceID stands for the caps of all the queues that are fed from a source, by a name that no queue has.
func audienceID(source destination.Name) account.MeterID {
	return account.QueueID(destination.Subscription("", source))
}

// hold takes a branch's room, or with a sign of -1 frees it.
func (bs *branches) hold(p *prepared, sign int) {
	bs.index(p, sign)
	for _, claim := range p.room {
		if meter := bs.m.root.usage.Meter(claim.MeterID); meter != nil {
			meter.Add(signed(claim.Amount, sign))
		}
	}
}

// index is the part of hold that is not stored.
func (bs *branches) index(p *prepared, sign int) {
	bs.footprint += sign * (weighPrepared(0, p) + itemFootprint*(len(p.room)+len(p.escrows)))
	for i := range p.escrows {
		bs.footprint += sign * itemFootprint * p.escrows[i].leases.Len()
	}
	for _, claim := range p.room {
		if bs.held[claim.MeterID] = bs.held[claim.MeterID].Plus(signed(claim.Amount, sign)); !bs.held[claim.MeterID].Exceeds(0) {
			delete(bs.held, claim.MeterID)
		}
	}
}

func signed(amount sat.Size, sign int) sat.Size {
	if sign < 0 {
		return amount.Negated()
	}
	return amount
}

// heldIn is the room that is held under a queue's cap.
func (bs *branches) heldIn(name destination.Name) sat.Size {
	if len(bs.held) == 0 {
		return sat.Size{}
	}
	held := bs.held[account.QueueID(name)]
	if source, fed := name.FedFrom(); fed {
		held.Add(bs.held[audienceID(source)])
	}
	return held
}

package jms

import (
	"slices"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
)

// AckKind is what an ack says of its messages.
type AckKind uint8

// The kinds of ack.
const (
	Consumed AckKind = iota
	Started          // the application has them, so they no longer count against the prefetch
	Rejected         // to be dead-lettered
)

// Ack names a run of one consumer's messages, in the order that they were sent to it.
type Ack struct {
	Kind     AckKind
	Consumer string
	// Last is a JMSMessageID. The run goes back from it to First, or to the oldest message
	// if First is not held, but has at most Count messages if that is above 0.
	First, Last string
	Count       int
	Reason      string
	Transaction string
}

// held is a message that a client has been sent and has not acked.
type held struct {
	consumer *consumer
	id       string
	tag      uint64
	serial   int64
	settled  bool
}

func (c *consumer) find(id string) int {
	return slices.IndexFunc(c.held, func(h *held) bool { return h.id == id })
}

// Holder names a consumer that holds the message, if any does.
func (l *Link) Holder(id string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, c := range l.named {
		if c.find(id) >= 0 {
			return name
		}
	}
	return ""
}

// Ack applies an ack. Unless it is refused at once, done hears when it has taken effect;
// done may be nil.
func (l *Link) Ack(ack *Ack, done Done) *refusal.Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, last := l.named[ack.Consumer], -1
	if c != nil {
		last = c.find(ack.Last)
	}
	if last < 0 {
		return refusal.New(refusal.LeaseExpired, "the message %.80q is not held by this consumer; "+
			"it was acked already, or will be delivered again", ack.Last)
	}
	first := slices.IndexFunc(c.held[:last+1], func(h *held) bool { return h.id == ack.First })
	if first = max(first, 0); c.AcksSingly {
		first = last
	} else if ack.Count > 0 {
		first = max(first, last+1-ack.Count)
	}
	run := c.held[first : last+1]
	switch tx := l.transactions[ack.Transaction]; {
	case ack.Kind == Started:
		l.started(c, run[len(run)-1].tag, done)
	case c.Browse: // nothing is leased, and the browse may have ended: this only asks for more
		l.settle(c, run, &Ack{Kind: Consumed}, nil)
		c.held = without(c.held, first, len(run))
		if done != nil {
			done(nil)
		}
	case ack.Transaction == "":
		l.settle(c, run, ack, done)
		c.held = without(c.held, first, len(run))
	case tx == nil:
		return notBegun(ack.Transaction)
	default:
		for _, h := range run {
			tx.acks[h] = ack.Kind
		}
		l.started(c, run[len(run)-1].tag, done)
	}
	return nil
}

func (l *Link) started(c *consumer, tag uint64, done Done) {
	settlement := &broker.Settlement{Consumer: c.id}
	if !c.pulls() {
		c.taken = max(c.taken, tag)
		settlement.Progress = &broker.Progress{Taken: c.taken, Idle: 1}
	}
	l.session.Settle(l.ask(done), settlement)
}

func (l *Link) settle(c *consumer, run []*held, ack *Ack, done Done) {
	settlement := &broker.Settlement{Consumer: c.id, Verdict: broker.Done, Tags: tags(run)}
	if ack.Kind == Rejected {
		settlement.Verdict, settlement.DeadLetter, settlement.Reason = broker.Hopeless, DeadLetterQueue, ack.Reason
	}
	for _, h := range run {
		h.settled = true
	}
	l.session.Settle(l.ask(done), settlement)
}

func tags(run []*held) []uint64 {
	tags := make([]uint64, len(run))
	for i, h := range run {
		tags[i] = h.tag
	}
	return tags
}

// ackWritten acks the deliveries among events whose consumers never ack.
func (l *Link) ackWritten(events []broker.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range events {
		if d, ok := event.(*broker.Delivery); ok {
			if c := l.consumers[d.Consumer]; c != nil {
				l.autoAck(c)
			}
		}
	}
}

func (l *Link) autoAck(c *consumer) {
	if c.AutoAck && len(c.held) > 0 {
		l.settle(c, c.held, &Ack{Kind: Consumed}, nil)
		c.held = nil
	}
}

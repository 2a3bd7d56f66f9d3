package jms

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/request"
)

// AckKind is what an ack says of its messages.
type AckKind uint8

// The kinds of ack.
const (
	Consumed  AckKind = iota
	Started           // the application has them, so they no longer count against the prefetch
	Rejected          // given up on: a failed attempt where a policy sets retries, and else a dead letter
	Failed            // the client keeps them, and will run them again
	Expired           // their time to live ended in its buffer
	Duplicate         // the client thinks that it has had them, and would refuse them again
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
	// Deliveries, if it is above 0, is how often the client says that a rejected message was tried, here and before.
	Deliveries int
	// Final says that the end of the transaction follows at once, so the consumer has no use for more until then.
	Final bool
}

// Holder names a consumer that holds the message, if any does.
func (cs *Consumers) Holder(id string) string {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for name, c := range cs.byName {
		if c.find(id) >= 0 {
			return name
		}
	}
	return cs.advisees.holder(id)
}

// Ack applies an ack. Unless it is refused at once, done hears when it has taken effect;
// done may be nil.
func (cs *Consumers) Ack(ack *Ack, done request.Done) *refusal.Error {
	if cs.advisees.ack(ack, done) {
		return nil
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byName[ack.Consumer]
	var first int
	var run []*held
	if c != nil {
		first, run = c.findRun(ack)
	}
	if len(run) > 0 && ack.Kind == Consumed {
		c.ran(run)
		c.acked()
	}
	switch {
	case len(run) == 0:
		return refusal.New(refusal.LeaseExpired, "the message %.80q is not held by this consumer; "+
			"it was acked already, or will be delivered again", ack.Last)
	case ack.Kind == Started:
		c.started(run, done)
	case c.Browse: // nothing is leased, and the browse may have ended: this only asks for more
		c.settle(run, &Ack{Kind: Consumed}, nil)
		c.drop(first, len(run))
		confirm(done)
	case ack.Kind == Failed:
		c.redelivering(run)
		confirm(done)
	case ack.Transaction == "" && ack.Kind == Rejected:
		c.reject(run, ack, done)
		c.drop(first, len(run))
	case ack.Transaction == "":
		c.settle(run, ack, done)
		c.drop(first, len(run))
	default:
		tx, err := cs.transactions.Find(ack.Transaction)
		if err != nil {
			return err
		}
		for _, h := range run {
			// A cumulative ack does not overturn what the transaction has said of an earlier message.
			if _, said := tx.State.acks[h]; !said || h.id == ack.Last {
				tx.State.acks[h] = ack.Kind
			}
		}
		if ack.Final {
			confirm(done)
		} else {
			c.started(run, done)
		}
	}
	return nil
}

func confirm(done request.Done) {
	if done != nil {
		done(nil)
	}
}

// ackWritten acks the deliveries of a batch whose consumers never ack.
func (cs *Consumers) ackWritten(batch []broker.Event) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, event := range batch {
		if d, ok := event.(*broker.Delivery); ok {
			if c := cs.byID[d.Consumer]; c != nil {
				c.autoAck()
			}
		}
	}
}

// consumed lists those of a transaction's acks that go with its commit, in the order of delivery.
func (cs *Consumers) consumed(acks map[*held]AckKind) (consumed []broker.Ack) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, h := range slices.SortedFunc(maps.Keys(acks), func(a, b *held) int { return cmp.Compare(a.serial, b.serial) }) {
		if acks[h] == Consumed && !h.settled {
			consumed = append(consumed, broker.Ack{Consumer: h.consumer.id, Tag: h.tag})
		}
	}
	return consumed
}

// committed forgets what a transaction has acked, and only now gives back what it rejected.
func (cs *Consumers) committed(acks map[*held]AckKind) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	consumers := map[*consumer]bool{}
	for h, kind := range acks {
		if kind == Rejected && !h.settled {
			h.consumer.reject([]*held{h}, &Ack{Kind: Rejected, Reason: "rejected in a transaction"}, nil)
		}
		h.settled, consumers[h.consumer] = true, true
	}
	for c := range consumers {
		c.held = slices.DeleteFunc(c.held, func(h *held) bool { return h.settled })
	}
}

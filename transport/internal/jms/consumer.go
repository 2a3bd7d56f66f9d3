package jms

import (
	"math"
	"slices"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/transport/internal/request"
)

// consumer is one subscription, and the messages that its client holds. The lock of its Consumers
// guards it.
type consumer struct {
	Subscription
	session *session
	name    string
	id      broker.ConsumerID
	// terms is the subscription as the broker knows it.
	terms broker.Subscription
	held  []*held // in the order of delivery
	// taken is the tag of the last message that has reached the application.
	taken  uint64
	pull   *pull
	groups groups
	appetite
}

// held is a message that a client has been sent and has not acked.
type held struct {
	// nacked says that a cumulative NACK of a later message has passed over it.
	nacked bool

	consumer *consumer
	id       string
	tag      uint64
	serial   int64
	settled  bool
	// redeliveries is its count as it was sent, and faults counts the runs that have failed since.
	redeliveries, faults int
	// rolledBack says that its latest run has ended in a rollback.
	rolledBack bool
}

func (c *consumer) find(id string) int {
	return slices.IndexFunc(c.held, func(h *held) bool { return h.id == id })
}

// findRun returns the messages that an ack names, if its last is held, and where they start in held.
func (c *consumer) findRun(ack *Ack) (first int, run []*held) {
	last := c.find(ack.Last)
	if last < 0 {
		return 0, nil
	}
	first = slices.IndexFunc(c.held[:last+1], func(h *held) bool { return h.id == ack.First })
	if first = max(first, 0); c.AcksSingly {
		first = last
	} else if ack.Count > 0 {
		first = max(first, last+1-ack.Count)
	}
	return first, c.held[first : last+1]
}

// drop forgets n held messages from first on, with no copy if they are the oldest.
func (c *consumer) drop(first, n int) {
	if first > 0 {
		c.held = slices.Delete(c.held, first, first+n)
		return
	}
	clear(c.held[:n])
	c.held = c.held[n:]
}

// started tells the broker that a run no longer counts against the prefetch.
func (c *consumer) started(run []*held, done request.Done) {
	settlement := &broker.Settlement{Consumer: c.id}
	if !c.pulls() {
		c.taken = max(c.taken, run[len(run)-1].tag)
		settlement.Progress = &broker.Progress{Taken: c.taken, Idle: 1}
	}
	c.session.Settle(c.session.requests.Ask(done), settlement)
}

var verdicts = [...]broker.Verdict{Consumed: broker.Done, Rejected: broker.Rejected, Expired: broker.Expired, Duplicate: broker.Hopeless}

func (c *consumer) settle(run []*held, ack *Ack, done request.Done) {
	settlement := &broker.Settlement{Consumer: c.id, Verdict: verdicts[ack.Kind], Tags: tags(run)}
	if ack.Kind != Consumed {
		settlement.DeadLetter, settlement.Reason = jmsmodel.DeadLetterQueue, ack.Reason
	}
	for _, h := range run {
		h.settled = true
	}
	c.session.Settle(c.session.requests.Ask(done), settlement)
}

func (c *consumer) autoAck() {
	if c.AutoAck && len(c.held) > 0 {
		c.settle(c.held, &Ack{Kind: Consumed}, nil)
		c.held = nil
	}
}

// giveBack returns all that is held. What is up to the serial seen, or has failed, spends an attempt.
func (c *consumer) giveBack(seen int64) {
	run := slices.DeleteFunc(c.held, func(h *held) bool { return h.serial > seen && h.faults == 0 })
	if c.held = nil; c.Browse || seen == sentAway {
		return
	}
	if len(run) > 0 {
		c.gaveUp(run)
		c.session.Settle(0, &broker.Settlement{
			Consumer: c.id, Verdict: broker.Returned, Tags: tags(run),
			Reason: "its consumer closed without acking it", DeadLetter: jmsmodel.DeadLetterQueue,
		})
	}
	// Left to itself, the broker marks all that it sent as redelivered and charges no attempt.
	if seen != UnknownSerial {
		c.session.Settle(0, &broker.Settlement{Consumer: c.id, Verdict: broker.Released, UpTo: math.MaxUint64})
	}
}

func tags(run []*held) []uint64 {
	tags := make([]uint64, len(run))
	for i, h := range run {
		tags[i] = h.tag
	}
	return tags
}

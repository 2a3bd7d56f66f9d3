package jms

import (
	"slices"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
)

// SpareNacked comes before each ack of a STOMP client. By the specification a cumulative NACK covers
// the earlier messages too, while in ActiveMQ it leaves them to be acked, and we cannot tell which of
// the two a client means. So they stay with it, and an ack that names one counts. But an ack of a
// later message sends them back, where in ActiveMQ it would consume them.
func (cs *Consumers) SpareNacked(ack *Ack) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byName[ack.Consumer]
	if c == nil || c.AcksSingly {
		return
	}
	last := c.find(ack.Last)
	if last < 0 {
		return
	}
	c.held[last].nacked = false
	var nacked []*held
	for _, h := range c.held[:last] {
		if ack.Kind == Rejected {
			h.nacked = h.nacked || h.tag > c.taken // a transaction has spoken for the others
		} else if h.nacked {
			h.settled, nacked = true, append(nacked, h)
		}
	}
	if len(nacked) > 0 {
		c.held = slices.DeleteFunc(c.held, func(h *held) bool { return h.settled })
		c.session.Settle(0, &broker.Settlement{
			Consumer: c.id, Verdict: broker.Returned, Tags: tags(nacked),
			Reason: "the consumer sent NACK for a later message", DeadLetter: jmsmodel.DeadLetterQueue,
		})
	}
}

package openwire

import (
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/jms"
)

func (c *connection) addProducer(info *producerInfo) *refusal.Error {
	if c.link.Producers.Add(jmsmodel.Producer{ID: info.producer.member(), To: info.to}); info.window <= 0 {
		return nil
	}
	if len(c.windowed) >= broker.MaxProducers || len(info.producer.connection) > jms.MaxName {
		return refusal.New(refusal.Overloaded, "a connection may have %d producers with a window, and an id of %d bytes; "+
			"close those that are not in use", broker.MaxProducers, jms.MaxName)
	}
	c.windowed[info.producer] = true
	return nil
}

// send publishes m, unless it is refused already.
func (c *connection) send(m *message, refused *refusal.Error) {
	done := c.answer(m, plainException)
	if !m.wantsAnswer && c.windowed[m.producer] {
		// A refused message frees its bytes too, or the producer would wait for ever.
		credit, answer := &producerAck{producer: m.producer, size: int32(m.size)}, done
		done = func(err *refusal.Error) {
			answer(err)
			c.queue(credit)
		}
	}
	transaction := m.transaction.String()
	switch {
	case transaction == "" && refused == nil:
		c.link.Producer.Send(&m.Message, done)
	case transaction == "":
		done(refused)
	default:
		if refused != nil {
			c.link.Transactions.Doom(transaction, refused)
		} else {
			refused = c.link.Transactions.Send(transaction, &m.Message)
		}
		if !m.wantsAnswer {
			refused = nil // the commit will say
		}
		done(refused)
	}
}

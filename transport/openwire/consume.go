package openwire

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/jms"
	"github.com/sluicemq/sluice/transport/internal/request"
)

const (
	// temporaryAdvice is the topic on which every connection learns of temporary destinations.
	temporaryAdvice = "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic"
	// ownSession is that of the consumer by which it does so. No program can make one there.
	ownSession = -1
	// longestPull keeps a client's number from overflowing a Duration.
	longestPull = 365 * 24 * time.Hour
)

func (c *connection) subscribe(info *consumerInfo, done request.Done) {
	consumer := info.consumer
	if consumer.session == ownSession && info.from == (jmsmodel.Destination{Kind: jmsmodel.Topic, Name: temporaryAdvice}) {
		c.adviser = consumer
		c.advise(consumer, done)
		return
	}
	s := jms.Subscription{
		ID: consumer.member(), From: info.from, Durable: info.durable, Selector: info.selector,
		Prefetch: int(info.prefetch), Exclusive: info.exclusive, Browse: info.browse,
		Priority: int(int8(info.priority)), Retroactive: info.retroactive,
		ByPolicy: info.prefetch == jms.QueuePrefetch && !info.acksLate,
		Deliver: func(m *jmsmodel.Message, serial int64) {
			d := &dispatch{consumer: consumer}
			if m != nil {
				d.message = pack(m, serial)
			}
			c.queue(d)
		},
	}
	s.Process, s.Polls = processOf(consumer.connection), !info.acksLate
	if c.java && s.Polls && consumer.session >= 0 { // a connection consumer has no session, and never receives
		s.Prompt = func(on bool) {
			control := &consumerControl{consumer: consumer, prefetch: info.prefetch}
			if on {
				control.prefetch = 0
			}
			c.queue(control)
		}
	}
	if info.noLocal {
		s.NotFrom = consumer.connection
	}
	c.link.Consumers.Subscribe(consumer.String(), s, done)
}

// processOf is the part of a connection id, such as ID:host-4711-1700000000000-1:2, that all of one process share.
func processOf(connection string) string {
	if at := strings.LastIndexByte(connection, '-'); at > 0 {
		return connection[:at]
	}
	return connection
}

// advise tells the client of temporary destinations. It refuses to send to any other.
func (c *connection) advise(consumer id, done request.Done) {
	messageID := jmsmodel.MessageID{Connection: c.link.ID}
	c.link.Temporaries.Watch(func(d jmsmodel.Destination, gone bool) {
		messageID.Sequence++
		m := pack(&jmsmodel.Message{
			ID: messageID, Form: jmsmodel.Empty, Destination: jmsmodel.Destination{Kind: jmsmodel.Topic, Name: temporaryAdvice},
		}, 0)
		m.advice = &destinationInfo{destination: d, remove: gone}
		c.queue(&dispatch{consumer: consumer, message: m})
	})
	done(nil)
}

func (p *pull) wait() time.Duration {
	if p.timeout == 0 {
		return jms.Forever
	}
	return time.Duration(min(max(p.timeout, 0), longestPull.Milliseconds())) * time.Millisecond
}

// readPoison finds in the words of ActiveMQ's clients why they gave up on a message, and after how many deliveries.
func readPoison(cause string) (_ jms.AckKind, deliveries int) {
	if strings.HasPrefix(cause, "Suppressing duplicate delivery") || strings.HasPrefix(cause, "Duplicate delivery") {
		return jms.Duplicate, 0
	}
	_, _ = fmt.Sscanf(cause, "Delivery[%d]", &deliveries) // other causes give no count
	return jms.Rejected, deliveries
}

func (c *connection) ack(a *ack, done request.Done) {
	translated := jms.Ack{
		Consumer: a.consumer.String(), Transaction: a.transaction.String(),
		First: a.first.String(), Last: a.last.String(), Count: int(a.count),
	}
	switch a.meaning {
	case ackStandard, ackUnmatched:
		translated.Final = a.transaction.kind == kindLocalTransaction
	case ackIndividual:
		translated.Count = 1
	case ackDelivered:
		translated.Kind = jms.Started
	case ackRedelivered:
		translated.Kind = jms.Failed
	case ackPoison:
		translated.Kind, translated.Deliveries = readPoison(a.cause.message)
		translated.Reason = a.cause.class + ": " + a.cause.message
	case ackExpired:
		translated.Kind, translated.Reason = jms.Expired, "expired"
	default:
		done(refusal.New(refusal.BadRequest, "acks of type %d are not supported", a.meaning))
		return
	}
	if !a.wantsAnswer {
		done = nil
	}
	// An ack from before a failover names a message that will be delivered again. That is
	// harmless, except that its transaction must not commit without it.
	if err := c.link.Consumers.Ack(&translated, done); err != nil {
		if translated.Kind == jms.Consumed {
			c.link.Transactions.Doom(translated.Transaction, err)
		}
		c.answer(a, plainException)(nil)
	}
}

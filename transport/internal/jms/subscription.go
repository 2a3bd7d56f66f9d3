package jms

import (
	"math"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/selector"
	"github.com/sluicemq/sluice/queue"
)

// QueuePrefetch is what ActiveMQ's clients ask of a queue unless they are told otherwise.
const QueuePrefetch = 1000

// Subscription is what a consumer wants to read, and how.
type Subscription struct {
	// ID is the consumer's, if its protocol gives it one.
	ID       jmsmodel.MemberID
	From     jmsmodel.Destination
	Durable  string
	Selector string
	Typing   selector.Typing
	// NotFrom is a connection whose messages are left out.
	NotFrom string
	// Prefetch is 0 for a consumer that pulls.
	Prefetch int
	// ByPolicy lets a queue's policy replace Prefetch, which the client left at its default.
	ByPolicy          bool
	Exclusive, Browse bool
	// Priority is from -128 to 127. A queue serves a consumer only while those of a higher one are full.
	Priority int
	// Retroactive has a new subscription to a topic begin with the messages that are kept from before it.
	Retroactive bool
	// AutoAck acks each message once it is written to the socket.
	AutoAck bool
	// AcksSingly makes every ack name just its last message.
	AcksSingly bool
	// AcksByAlias says that an ack names a message by its Alias, if it has one.
	AcksByAlias bool
	// Process and Polls are those of a broker.Subscription.
	Process string
	Polls   bool
	// Prompt, if the client can be told so, has it pull whenever it finds its buffer empty, or stop doing that.
	Prompt func(on bool)
	// Deliver sends a message. The serial grows with each one that the link delivers.
	// A nil message ends a browse, or a pull that found nothing.
	Deliver func(m *jmsmodel.Message, serial int64)
}

// translate checks s, and words it for the broker. It brings s.Prefetch into range.
func (s *Subscription) translate(client *Client) (terms broker.Subscription, err *refusal.Error) {
	members, err := s.From.Members()
	if err != nil {
		return terms, err
	}
	terms.Topic = members[0].IsTopic()
	names := make([]destination.Name, len(members))
	for i, member := range members {
		if names[i] = member.BrokerName(); member.IsTopic() != terms.Topic {
			return terms, refusal.New(jmsmodel.BadDestination, "%.80q has both queues and topics; use a consumer for each kind", s.From)
		}
	}
	if s.Durable != "" {
		if !terms.Topic {
			return terms, refusal.New(jmsmodel.BadDestination, "%.80q is a queue; only a topic has durable subscriptions", s.From)
		}
		terms.Durable = client.durableName(s.Durable)
	}
	if s.Prefetch = max(s.Prefetch, 0); s.Browse {
		s.Prefetch = max(s.Prefetch, 1)
	}
	terms.Source, terms.Stems, terms.Browse = destination.List(names...), true, s.Browse
	terms.Sticky, terms.Priority = !terms.Topic && !s.Browse, int8(min(max(s.Priority, math.MinInt8), math.MaxInt8))
	// A durable subscription has one consumer in JMS, so what its selector skips can be dropped.
	terms.Exclusive = s.Exclusive && terms.Sticky || s.Durable != ""
	terms.Selector, terms.Selects = queue.NewSelector(s.Selector, s.Typing), s.Durable != ""
	terms.Retroactive = s.Retroactive
	terms.Filter, err = s.filter()
	return terms, err
}

package xstream

import (
	"slices"

	"github.com/sluicemq/sluice/internal/jmsmodel"
)

// unknownSequence is the lastDeliveredSequenceId of a RemoveInfo that does not tell it.
const unknownSequence = -2

var (
	destinationClasses = map[jmsmodel.Kind]string{
		jmsmodel.Queue: "ActiveMQQueue", jmsmodel.Topic: "ActiveMQTopic",
		jmsmodel.TempQueue: "ActiveMQTempQueue", jmsmodel.TempTopic: "ActiveMQTempTopic",
	}
	messageClasses = map[jmsmodel.Form]string{
		jmsmodel.Empty: "ActiveMQMessage", jmsmodel.Bytes: "ActiveMQBytesMessage", jmsmodel.Map: "ActiveMQMapMessage",
		jmsmodel.Object: "ActiveMQObjectMessage", jmsmodel.Stream: "ActiveMQStreamMessage", jmsmodel.Text: "ActiveMQTextMessage",
	}
)

// FromAdvice is the tree for an advisory's data structure, with those of ActiveMQ's fields that have a value here.
func FromAdvice(advice jmsmodel.Advice) Element {
	switch a := advice.(type) {
	case *jmsmodel.Client:
		return command("ConnectionInfo", identity("connectionId", a),
			Leaf("clientId", a.ClientID), Leaf("clientIp", a.Address), Leaf("userName", a.User))
	case *jmsmodel.Consumer:
		return command("ConsumerInfo", identity("consumerId", a), destination("destination", a.From),
			Leaf("prefetchSize", a.Prefetch), Leaf("browser", a.Browser), Leaf("selector", a.Selector),
			Leaf("clientId", a.ClientID), Leaf("subscriptionName", a.Durable), Leaf("noLocal", a.NoLocal),
			Leaf("exclusive", a.Exclusive), Leaf("retroactive", a.Retroactive), Leaf("priority", a.Priority))
	case *jmsmodel.Producer:
		return command("ProducerInfo", identity("producerId", a), destination("destination", a.To))
	case *jmsmodel.Departure:
		id := identity("objectId", a.Of)
		id.Class = identityClass(a.Of)
		return command("RemoveInfo", id, Leaf("lastDeliveredSequenceId", unknownSequence))
	case *jmsmodel.DestinationChange:
		operation := 0
		if a.Gone {
			operation = 1
		}
		return command("DestinationInfo", destination("destination", a.Destination), Leaf("operationType", operation))
	case *jmsmodel.Message:
		return fromMessage(a)
	default:
		return Element{Name: "null"}
	}
}

// command leaves out the empty fields, as XStream does those that are null.
func command(class string, fields ...Element) Element {
	fields = slices.DeleteFunc(fields, func(e Element) bool { return e.Text == "" && len(e.Children) == 0 })
	return Branch(class, append([]Element{Leaf("commandId", 0), Leaf("responseRequired", false)}, fields...)...)
}

func identity(name string, of jmsmodel.Advice) Element {
	switch a := of.(type) {
	case *jmsmodel.Client:
		return Branch(name, Leaf("value", a.Connection))
	case *jmsmodel.Consumer:
		return member(name, a.ID)
	case *jmsmodel.Producer:
		return member(name, a.ID)
	default:
		return Element{Name: name}
	}
}

func identityClass(of jmsmodel.Advice) string {
	switch of.(type) {
	case *jmsmodel.Consumer:
		return "ConsumerId"
	case *jmsmodel.Producer:
		return "ProducerId"
	default:
		return "ConnectionId"
	}
}

func member(name string, id jmsmodel.MemberID) Element {
	return Branch(name, Leaf("connectionId", id.Connection), Leaf("sessionId", id.Session), Leaf("value", id.Value))
}

func destination(name string, d jmsmodel.Destination) Element {
	if d.Name == "" {
		return Element{Name: name}
	}
	return Element{Name: name, Class: destinationClasses[d.Kind], Children: []Element{Leaf("string", d.Name), {Name: "null"}}}
}

func fromMessage(m *jmsmodel.Message) Element {
	producer := member("producerId", jmsmodel.MemberID{Connection: m.ID.Connection, Session: m.ID.Session, Value: m.ID.Producer})
	return command(messageClasses[m.Form],
		Branch("messageId", producer, Leaf("producerSequenceId", m.ID.Sequence)), destination("originalDestination", m.Origin),
		producer, destination("destination", m.Destination), Leaf("expiration", m.Expiration), Leaf("timestamp", m.Timestamp),
		Leaf("correlationId", m.CorrelationID), destination("replyTo", m.ReplyTo), Leaf("persistent", m.Persistent),
		Leaf("type", m.Type), Leaf("priority", m.Priority), Leaf("groupID", m.Group), Leaf("groupSequence", m.GroupSequence),
		Leaf("redeliveryCounter", m.Redeliveries))
}

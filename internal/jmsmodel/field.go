package jmsmodel

import (
	"cmp"

	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/selector"
)

// Field is what an identifier in a selector stands for.
func (m *Message) Field(name string) selector.Value {
	switch name {
	case "JMSMessageID":
		return selector.Text(m.JMSMessageID())
	case "JMSDestination":
		return textOrNull(cmp.Or(m.Origin, m.Destination).String())
	case replyToHeader:
		return textOrNull(m.ReplyTo.String())
	case correlationHeader:
		return optional(m.CorrelationID, m.EmptyCorrelationID)
	case typeHeader:
		return optional(m.Type, m.EmptyType)
	case "JMSDeliveryMode":
		if m.Persistent {
			return selector.Text("PERSISTENT")
		}
		return selector.Text("NON_PERSISTENT")
	case "JMSPriority":
		return selector.Int(int64(m.Priority))
	case "JMSTimestamp":
		return selector.Int(m.Timestamp)
	case "JMSExpiration":
		return selector.Int(m.Expiration)
	case "JMSRedelivered":
		return selector.Bool(m.Redeliveries > 0)
	case "JMSXDeliveryCount":
		return selector.Int(int64(m.Redeliveries) + 1)
	case "JMSXGroupID":
		return textOrNull(m.Group)
	case "JMSXGroupSeq":
		return selector.Int(int64(m.GroupSequence))
	case "JMSXGroupFirstForConsumer":
		return selector.Bool(m.FirstOfGroup)
	case "JMSXProducerTXID":
		return textOrNull(m.Transaction.String())
	case "JMSActiveMQBrokerInTime":
		return selector.Int(m.BrokerIn)
	case "JMSActiveMQBrokerOutTime":
		return selector.Int(m.BrokerOut)
	case "JMSActiveMQBrokerPath":
		return selector.Text("null") // Java's word for a message that has crossed no network of brokers
	case "JMSXUserID":
		if m.User != "" {
			return selector.Text(m.User)
		}
	}
	switch v := m.property(name); v.Type {
	case javaio.Null:
		return selector.Value{}
	case javaio.Boolean:
		return selector.Bool(v.Bits != 0)
	case javaio.Byte, javaio.Short, javaio.Integer, javaio.Long:
		return selector.Int(v.Bits)
	case javaio.Float, javaio.Double:
		return selector.Float(v.Float())
	default:
		return selector.Text(v.String())
	}
}

func textOrNull(s string) selector.Value { return optional(s, false) }

func optional(s string, evenIfEmpty bool) selector.Value {
	if s == "" && !evenIfEmpty {
		return selector.Value{}
	}
	return selector.Text(s)
}

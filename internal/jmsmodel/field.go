package jmsmodel

import (
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/selector"
)

// Field is what an identifier in a selector stands for.
func (m *Message) Field(name string) selector.Value {
	switch name {
	case "JMSMessageID":
		return selector.Text(m.ID.String())
	case "JMSDestination":
		return textOrNull(m.Destination.String())
	case replyToHeader:
		return textOrNull(m.ReplyTo.String())
	case correlationHeader:
		return textOrNull(m.CorrelationID)
	case typeHeader:
		return textOrNull(m.Type)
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

func textOrNull(s string) selector.Value {
	if s == "" {
		return selector.Value{}
	}
	return selector.Text(s)
}

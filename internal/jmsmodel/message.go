package jmsmodel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
)

// Form is the JMS type of a message's body, numbered as in OpenWire.
type Form byte

// The forms. Only Text and Bytes mean anything here; the others pass through unread.
const (
	Empty  Form = 23
	Bytes  Form = 24
	Map    Form = 25
	Object Form = 26
	Stream Form = 27
	Text   Form = 28
)

// NoSession is the session in the id of a message from STOMP.
const NoSession = -1

// MessageID is a JMSMessageID: a producer and its count of sends.
type MessageID struct {
	Connection                  string
	Session, Producer, Sequence int64
}

func (id MessageID) String() string {
	return fmt.Sprintf("%s:%d:%d:%d", id.Connection, id.Session, id.Producer, id.Sequence)
}

// TransactionID names a transaction: one of a connection's by its Number, or else one of XA.
type TransactionID struct {
	Connection string
	Number     int64
	// Xid is its format and its two parts in hex, with colons between.
	Xid string
}

func (id TransactionID) String() string {
	if parts := strings.Split(id.Xid, ":"); len(parts) == 3 {
		return fmt.Sprintf("XID:[%s,globalId=%s,branchId=%s]", parts[0], parts[1], parts[2])
	}
	if id == (TransactionID{}) {
		return ""
	}
	return fmt.Sprintf("TX:%s:%d", id.Connection, id.Number)
}

// Blob is what a BlobMessage has besides its URL, which is its Text.
type Blob struct {
	MIMEType string
	// DeletedByBroker is only carried, as in ActiveMQ.
	DeletedByBroker bool
}

// Message is a message as JMS sees it. Times are milliseconds since 1970, and 0 is none.
type Message struct {
	ID                   MessageID
	Destination, ReplyTo Destination
	CorrelationID, Type  string
	// EmptyCorrelationID and EmptyType say that the header is set to "", which JMS tells from null.
	EmptyCorrelationID, EmptyType bool
	Group                         string
	GroupSequence                 int32
	Persistent                    bool
	Priority                      int
	Timestamp                     int64
	Expiration                    int64
	Properties                    []javaio.Entry

	Form Form
	// Body is UTF-8 for Text, and nil for a null body.
	Body []byte
	// Compressed says that a body which is neither Text nor Bytes is deflated.
	Compressed bool
	// Deflated says that a Text or Bytes body came compressed, and Verbatim that a Text body did not come in
	// Java's form of UTF-8. OpenWire delivers each as it came.
	Deflated, Verbatim bool
	Blob               *Blob

	// Alias, if set, is the JMSMessageID that programs see in place of ID.
	Alias string
	// Transaction is JMSXProducerTXID, the transaction that it was sent in, or the zero value.
	Transaction TransactionID
	// LivesFrom, if set, replaces Timestamp as the start of its lifetime. It is not stored.
	LivesFrom int64
	// User is JMSXUserID.
	User string
	// Origin is where it was first sent, if that is not Destination: a composite, or a dead letter's queue.
	Origin Destination

	// The rest is set on the way out. Redeliveries is how often it may have been seen before.
	Redeliveries int
	// BrokerIn and BrokerOut are when it was stored and when it is delivered.
	BrokerIn, BrokerOut int64
	// FirstOfGroup is JMSXGroupFirstForConsumer: its group has just come to this consumer.
	FirstOfGroup bool
	// Replays is that of a message.Delivery.
	Replays int
	// Advice is set in an advisory alone, and is never stored.
	Advice Advice
}

// JMSMessageID is the id as programs see it.
func (m *Message) JMSMessageID() string {
	if m.Alias == "" {
		return m.ID.String()
	}
	return "ID:" + strings.TrimPrefix(m.Alias, "ID:")
}

// EndsGroup reports whether its group may go to another consumer after it.
func (m *Message) EndsGroup() bool { return m.Group != "" && m.GroupSequence < 0 }

// property is the value of a property, which is Null if there is none.
func (m *Message) property(name string) javaio.Value {
	if i := m.propertyIndex(name); i >= 0 {
		return m.Properties[i].Value
	}
	return javaio.Value{}
}

func (m *Message) propertyIndex(name string) int {
	return slices.IndexFunc(m.Properties, func(e javaio.Entry) bool { return e.Name == name })
}

func (m *Message) setProperty(name string, value javaio.Value) {
	if i := m.propertyIndex(name); i >= 0 {
		m.Properties[i].Value = value
		return
	}
	m.Properties = append(m.Properties, javaio.Entry{Name: name, Value: value})
}

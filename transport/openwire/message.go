package openwire

import (
	"cmp"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
)

// messageOverhead is what a client adds to a message's size when it fills its window.
const messageOverhead = 1024

// blobForm is that of a BlobMessage while it travels.
const blobForm = jmsmodel.Form(kindBlobMessage)

// message is a jmsmodel.Message as it travels: its Body is packed.
type message struct {
	header
	jmsmodel.Message
	producer, transaction, target id
	serial                        int64
	// firstTransaction is the one that it was in before a broker moved it.
	firstTransaction id
	// url is a blob's.
	url string
	// advice is the news in an advisory message.
	advice *destinationInfo
	// size is what the message took from its producer's window.
	size int
	// fault is why it could not be unpacked.
	fault *refusal.Error
}

func (m *message) kind() kind { return kind(m.Form) }
func (m *message) code(c *coder) {
	priority, redeliveries := byte(m.Priority), int32(m.Redeliveries)
	m.header.code(c)
	c.id(&m.producer)
	c.destination(&m.Destination)
	c.id(&m.transaction)
	c.destination(&m.Origin)
	c.aliasedID(&m.ID, &m.Alias, &m.serial, m.Replays)
	c.id(&m.firstTransaction)
	c.text(&m.Group)
	c.Int(&m.GroupSequence)
	c.optional(&m.CorrelationID, &m.EmptyCorrelationID)
	c.Bool(&m.Persistent)
	c.Long(&m.Expiration)
	c.Byte(&priority)
	c.destination(&m.ReplyTo)
	c.Long(&m.Timestamp)
	c.optional(&m.Type, &m.EmptyType)
	c.block(&m.Body)
	m.size = messageOverhead + c.entries(&m.Properties) + len(m.Body)
	m.codeAdvice(c)
	c.id(&m.target)
	c.Bool(&m.Compressed)
	c.Int(&redeliveries)
	c.skipIDs()  // broker path
	c.skipLong() // arrival
	c.text(&m.User)
	c.skipFlags(2) // received by a bridge, droppable
	c.skipIDs()    // cluster
	c.Long(&m.BrokerIn)
	c.Long(&m.BrokerOut)
	if c.version >= 10 {
		c.Bool(&m.FirstOfGroup)
	}
	if m.Form == blobForm {
		m.Blob = cmp.Or(m.Blob, new(jmsmodel.Blob))
		c.text(&m.url)
		c.text(&m.Blob.MIMEType)
		c.Bool(&m.Blob.DeletedByBroker)
	}
	m.Priority, m.Redeliveries = int(int8(priority)), int(redeliveries)
}

func (m *message) codeAdvice(c *coder) {
	if m.Advice != nil {
		c.advice(m.Advice)
		return
	}
	var k kind
	if m.advice != nil {
		k = kindDestinationInfo
	}
	if !c.object(&k) {
		return
	}
	if k != kindDestinationInfo {
		c.misplaced(k, "advice")
	}
	if m.advice == nil {
		m.advice = new(destinationInfo)
	}
	m.advice.code(c)
}

// pack puts a message in the form in which it travels.
func pack(m *jmsmodel.Message, serial int64) *message {
	packed := &message{Message: *m, serial: serial, producer: id{kindProducerID, m.ID.Connection, m.ID.Session, m.ID.Producer}}
	packed.transaction = transactionID(m.Transaction)
	packed.packBody()
	return packed
}

// unpack checks a message that a client has sent, and makes it what jmsmodel expects.
func (m *message) unpack(limit int, inflating inflations) *refusal.Error {
	switch {
	case m.ID.Connection == "":
		return refusal.New(refusal.BadRequest, "the message has no id; give it its producer's id and a sequence number")
	case m.target != id{}:
		return refusal.New(refusal.BadRequest, "a message cannot name its target consumer; set a property, and give that consumer a selector")
	case m.advice != nil:
		return refusal.New(refusal.BadRequest, "only the broker's own messages have a data structure; send a new message")
	}
	m.Transaction = cmp.Or(m.firstTransaction, m.transaction).asTransaction()
	return m.unpackBody(limit, inflating)
}

// asTransaction is a transaction's id as a message keeps it. Any other id is none.
func (i id) asTransaction() jmsmodel.TransactionID {
	switch i.kind {
	case kindXATransaction:
		return jmsmodel.TransactionID{Xid: i.connection}
	case kindLocalTransaction:
		return jmsmodel.TransactionID{Connection: i.connection, Number: i.value}
	}
	return jmsmodel.TransactionID{}
}

// transactionID undoes asTransaction.
func transactionID(tx jmsmodel.TransactionID) id {
	switch {
	case tx.Xid != "":
		return id{kind: kindXATransaction, connection: tx.Xid}
	case tx != jmsmodel.TransactionID{}:
		return id{kind: kindLocalTransaction, connection: tx.Connection, value: tx.Number}
	}
	return id{}
}

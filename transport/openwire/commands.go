package openwire

import (
	"errors"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
)

// A command lists its fields in the order of the wire.
type command interface {
	kind() kind
	code(*coder)
	head() *header
}

const (
	kindWireFormat        kind = 1
	kindBrokerInfo        kind = 2
	kindConnectionInfo    kind = 3
	kindSessionInfo       kind = 4
	kindConsumerInfo      kind = 5
	kindProducerInfo      kind = 6
	kindTransactionInfo   kind = 7
	kindDestinationInfo   kind = 8
	kindUnsubscribe       kind = 9
	kindKeepAlive         kind = 10
	kindShutdown          kind = 11
	kindRemove            kind = 12
	kindConnectionError   kind = 16
	kindConsumerControl   kind = 17
	kindConnectionControl kind = 18
	kindProducerAck       kind = 19
	kindPull              kind = 20
	kindDispatch          kind = 21
	kindAck               kind = 22
	kindBlobMessage       kind = 29
	kindResponse          kind = 30
	kindExceptionResponse kind = 31
)

func newCommand(k kind) command {
	switch k {
	case kindWireFormat:
		return new(wireFormat)
	case kindConnectionInfo:
		return new(connectionInfo)
	case kindConsumerInfo:
		return new(consumerInfo)
	case kindProducerInfo:
		return new(producerInfo)
	case kindTransactionInfo:
		return new(transactionInfo)
	case kindDestinationInfo:
		return new(destinationInfo)
	case kindUnsubscribe:
		return new(unsubscribe)
	case kindRemove:
		return new(remove)
	case kindConsumerControl:
		return new(consumerControl)
	case kindPull:
		return new(pull)
	case kindAck:
		return new(ack)
	}
	if k >= kind(jmsmodel.Empty) && k <= kindBlobMessage {
		return &message{Message: jmsmodel.Message{Form: jmsmodel.Form(k)}}
	}
	return &bare{of: k}
}

// header starts every command but wireFormat.
type header struct {
	number      int32
	wantsAnswer bool
}

func (h *header) head() *header { return h }

func (h *header) code(c *coder) {
	c.Int(&h.number)
	c.Bool(&h.wantsAnswer)
}

// bare is a command of which only the header matters.
type bare struct {
	header
	of kind
}

func (b *bare) kind() kind { return b.of }

type wireFormat struct {
	header
	version int32
	options []javaio.Entry
}

const magic = "ActiveMQ"

func (*wireFormat) kind() kind { return kindWireFormat }
func (w *wireFormat) code(c *coder) {
	word := []byte(magic)
	if c.Raw(&word, len(magic)); string(word) != magic {
		c.Fail(errors.New("the greeting is not OpenWire's"))
	}
	c.Int(&w.version)
	c.entries(&w.options)
}

type connectionInfo struct {
	header
	connection               id
	clientID, password, user string
	failsOver, reconnected   bool
}

func (*connectionInfo) kind() kind { return kindConnectionInfo }
func (i *connectionInfo) code(c *coder) {
	i.header.code(c)
	c.id(&i.connection)
	c.text(&i.clientID)
	c.text(&i.password)
	c.text(&i.user)
	c.skipIDs()    // broker path
	c.skipFlags(3) // master connector, manageable, client master
	c.Bool(&i.failsOver)
	c.Bool(&i.reconnected)
}

type consumerInfo struct {
	header
	consumer                   id
	from                       jmsmodel.Destination
	prefetch                   int32
	selector, durable          string
	clientID                   string
	browse, noLocal, exclusive bool
	retroactive                bool
	priority                   byte
	// acksLate is optimizeAcknowledge: no ack until most of the prefetch has been read.
	acksLate bool
}

func (*consumerInfo) kind() kind { return kindConsumerInfo }
func (i *consumerInfo) code(c *coder) {
	i.header.code(c)
	c.id(&i.consumer)
	c.Bool(&i.browse)
	c.destination(&i.from)
	c.Int(&i.prefetch)
	c.skipInt()    // pending message limit
	c.skipFlags(1) // dispatch async
	c.text(&i.selector)
	if c.version >= 10 {
		c.text(&i.clientID)
	}
	c.text(&i.durable)
	c.Bool(&i.noLocal)
	c.Bool(&i.exclusive)
	c.Bool(&i.retroactive)
	c.Byte(&i.priority)
	c.skipIDs()    // broker path
	c.skipID()     // a broker's own predicate, so null
	c.skipFlags(1) // network subscription
	c.Bool(&i.acksLate)
}

type producerInfo struct {
	header
	producer id
	to       jmsmodel.Destination
	window   int32
}

func (*producerInfo) kind() kind { return kindProducerInfo }
func (i *producerInfo) code(c *coder) {
	i.header.code(c)
	c.id(&i.producer)
	c.destination(&i.to)
	c.skipIDs()    // broker path
	c.skipFlags(1) // dispatch async
	c.Int(&i.window)
}

// The steps of a transaction. A local one has only begin, commit and rollback.
const (
	begin = iota
	prepare
	commit
	commitPrepared
	rollback
	recoverAll
	forget
	end
)

type transactionInfo struct {
	header
	connection, transaction id
	step                    byte
}

func (*transactionInfo) kind() kind { return kindTransactionInfo }
func (i *transactionInfo) code(c *coder) {
	i.header.code(c)
	c.id(&i.connection)
	c.id(&i.transaction)
	c.Byte(&i.step)
}

type destinationInfo struct {
	header
	destination jmsmodel.Destination
	remove      bool
}

func (*destinationInfo) kind() kind { return kindDestinationInfo }
func (i *destinationInfo) code(c *coder) {
	i.header.code(c)
	c.skipID() // connection
	c.destination(&i.destination)
	c.Bool(&i.remove)
	c.skipLong() // timeout
	c.skipIDs()  // broker path
}

type unsubscribe struct {
	header
	durable string
}

func (*unsubscribe) kind() kind { return kindUnsubscribe }
func (u *unsubscribe) code(c *coder) {
	u.header.code(c)
	c.skipID() // connection
	c.text(&u.durable)
}

type remove struct {
	header
	object   id
	lastSeen int64
}

func (*remove) kind() kind { return kindRemove }
func (r *remove) code(c *coder) {
	r.header.code(c)
	c.id(&r.object)
	c.Long(&r.lastSeen)
}

type consumerControl struct {
	header
	consumer id
	prefetch int32
}

func (*consumerControl) kind() kind { return kindConsumerControl }
func (i *consumerControl) code(c *coder) {
	i.header.code(c)
	c.destination(new(jmsmodel.Destination))
	c.skipFlags(1) // close
	c.id(&i.consumer)
	c.Int(&i.prefetch)
	c.skipFlags(3) // flush, start, stop
}

type pull struct {
	header
	consumer id
	// timeout is in milliseconds; 0 is for ever and -1 is not at all.
	timeout int64
}

func (*pull) kind() kind { return kindPull }
func (p *pull) code(c *coder) {
	p.header.code(c)
	c.id(&p.consumer)
	c.destination(new(jmsmodel.Destination))
	c.Long(&p.timeout)
}

// What an ack means.
const (
	ackDelivered   = 0
	ackPoison      = 1
	ackStandard    = 2
	ackRedelivered = 3
	ackIndividual  = 4
	ackUnmatched   = 5
	ackExpired     = 6
)

type ack struct {
	header
	transaction, consumer id
	meaning               byte
	first, last           jmsmodel.MessageID
	count                 int32
	cause                 exception
}

func (*ack) kind() kind { return kindAck }
func (a *ack) code(c *coder) {
	a.header.code(c)
	c.destination(new(jmsmodel.Destination))
	c.id(&a.transaction)
	c.id(&a.consumer)
	c.Byte(&a.meaning)
	c.messageID(&a.first, new(int64), 0)
	c.messageID(&a.last, new(int64), 0)
	c.Int(&a.count)
	c.exception(&a.cause)
}

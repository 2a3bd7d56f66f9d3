package openwire

import (
	"cmp"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/jms"
)

// These are the commands that only a broker sends.

type brokerInfo struct {
	header
	id, name string
}

func (*brokerInfo) kind() kind { return kindBrokerInfo }
func (i *brokerInfo) code(c *coder) {
	i.header.code(c)
	c.id(&id{kind: kindBrokerID, connection: i.id})
	c.skipText() // URL
	c.skipIDs()  // peers
	c.text(&i.name)
	c.skipFlags(5) // slave, master, fault tolerant, duplex, network
	c.skipLong()   // connection
	c.skipText()   // upload URL
	c.skipText()   // network properties
}

type response struct {
	header
	to      int32
	failure exception
}

func (r *response) kind() kind {
	if r.failure.class != "" {
		return kindExceptionResponse
	}
	return kindResponse
}

func (r *response) code(c *coder) {
	r.header.code(c)
	if c.Int(&r.to); r.kind() == kindExceptionResponse {
		c.exception(&r.failure)
	}
}

// connectionError reaches the client's ExceptionListener.
type connectionError struct {
	header
	failure exception
}

func (*connectionError) kind() kind { return kindConnectionError }
func (e *connectionError) code(c *coder) {
	e.header.code(c)
	c.exception(&e.failure)
	c.skipID() // connection
}

type producerAck struct {
	header
	producer id
	size     int32
}

func (*producerAck) kind() kind { return kindProducerAck }
func (a *producerAck) code(c *coder) {
	a.header.code(c)
	c.id(&a.producer)
	c.Int(&a.size)
}

type dispatch struct {
	header
	consumer id
	// message is nil at the end of a browse or a pull.
	message *message
}

func (*dispatch) kind() kind { return kindDispatch }
func (d *dispatch) code(c *coder) {
	d.header.code(c)
	c.id(&d.consumer)
	m := cmp.Or(d.message, new(message))
	c.destination(&m.Destination)
	if c.object((*kind)(&m.Form)) {
		d.message = m
		m.code(c)
	}
	redeliveries := int32(m.Redeliveries)
	c.Int(&redeliveries)
}

// exceptionFor chooses the exception that ActiveMQ would throw, or else the class usual.
func exceptionFor(err *refusal.Error, usual string) exception {
	class := usual
	switch code, info := err.Code, err.Code.Info(); {
	case info.Retry == refusal.WithRoom && code != refusal.BreakerOpen:
		class = "ResourceAllocationException"
	case info.Cause == refusal.Access:
		class = "JMSSecurityException"
	case code == refusal.NotFound, code == jmsmodel.BadDestination:
		class = "InvalidDestinationException"
	case code == jmsmodel.BadFormat:
		class = "MessageFormatException"
	case code == jms.BadSelector:
		class = "InvalidSelectorException"
	case code == jms.BadClientID:
		class = "InvalidClientIDException"
	case info.Cause == refusal.Node:
		class = plainException // it may have taken effect, so it must not be called rolled back
	}
	return exception{"javax.jms." + class, jms.Describe(err)}
}

const (
	plainException    = "JMSException"
	rollbackException = "TransactionRolledBackException"
)

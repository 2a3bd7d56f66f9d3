package openwire

import "github.com/sluicemq/sluice/internal/jmsmodel"

// These are commands as a Client codes them. A server stops reading at the last field that it needs, and
// passes over others, but ActiveMQ needs them all.

const kindDurables kind = 92

type loginRequest struct{ connectionInfo }

func (r *loginRequest) code(c *coder) {
	r.connectionInfo.code(c)
	c.skipText() // client address
}

type sessionRequest struct {
	header
	session id
}

func (*sessionRequest) kind() kind { return kindSessionInfo }
func (r *sessionRequest) code(c *coder) {
	r.header.code(c)
	c.id(&r.session)
}

// consumerRequest has the broker dispatch in the thread that frees a message, so that whatever is ready
// for a topic's consumer comes before the answer to its request or its ack.
type consumerRequest struct {
	header
	consumer id
	Source
	prefetch int32
}

func (*consumerRequest) kind() kind { return kindConsumerInfo }
func (r *consumerRequest) code(c *coder) {
	r.header.code(c)
	c.id(&r.consumer)
	c.Bool(&r.Browse)
	c.destination(&r.From)
	c.Int(&r.prefetch)
	c.skipInt()    // pending message limit
	c.skipFlags(1) // dispatch async
	c.text(&r.Selector)
	if c.version >= 10 {
		c.text(&r.ClientID)
	}
	c.text(&r.Durable)
	c.Bool(&r.NoLocal)
	c.skipFlags(3) // exclusive, retroactive, priority
	c.skipIDs()    // broker path
	c.skipID()     // a broker's own predicate
	c.skipFlags(3) // network subscription, optimized acks, no range acks
	c.skipIDs()    // network consumers
}

type ackRequest struct {
	header
	consumer, transaction id
	meaning               byte
	of                    *Received
	count                 int32
}

func (*ackRequest) kind() kind { return kindAck }
func (r *ackRequest) code(c *coder) {
	r.header.code(c)
	c.destination(&r.of.Destination)
	c.id(&r.transaction)
	c.id(&r.consumer)
	c.Byte(&r.meaning)
	c.messageID(&r.of.ID, new(int64), 0)
	c.messageID(&r.of.ID, new(int64), 0)
	c.Int(&r.count)
	c.exception(new(exception))
}

type destinationRequest struct {
	header
	connection  id
	destination jmsmodel.Destination
}

func (*destinationRequest) kind() kind { return kindDestinationInfo }
func (r *destinationRequest) code(c *coder) {
	r.header.code(c)
	c.id(&r.connection)
	c.destination(&r.destination)
	c.skipFlags(1) // remove
	c.skipLong()   // timeout
	c.skipIDs()    // broker path
}

// bridgeRequest introduces the near end of a one-way network bridge, which is told of the durable subscriptions.
type bridgeRequest struct{ header }

func (*bridgeRequest) kind() kind { return kindBrokerInfo }
func (r *bridgeRequest) code(c *coder) {
	name, network := "sluice-migrate", true
	properties := "syncDurableSubs=true\nconsumerTTL=-1\ndynamicallyIncludedDestinations=[topic://>]\n"
	r.header.code(c)
	c.id(&id{kind: kindBrokerID, connection: name})
	c.skipText() // URL
	c.skipIDs()  // peers
	c.text(&name)
	c.skipFlags(4) // slave, master, fault tolerant, duplex
	c.Bool(&network)
	c.skipLong() // connection
	c.skipText() // upload URL
	c.text(&properties)
}

// durableList answers a bridgeRequest. It is only read.
type durableList struct {
	header
	durables []Source
}

func (*durableList) kind() kind { return kindDurables }
func (l *durableList) code(c *coder) {
	l.header.code(c)
	c.skipID()   // broker
	c.skipText() // broker's name
	var n int16
	if c.Present(false) {
		c.Short(&n)
	}
	for range uint16(n) {
		var r consumerRequest
		if c.object(new(kind)) {
			r.code(c)
			l.durables = append(l.durables, r.Source)
		}
	}
}

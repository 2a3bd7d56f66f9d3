package openwire

import "github.com/sluicemq/sluice/internal/jmsmodel"

// advice writes the data structure of an advisory. It is a whole command, so it ends with the fields that we never read.
func (c *coder) advice(advice jmsmodel.Advice) {
	nested := func(cmd command) {
		c.object(new(cmd.kind()))
		cmd.code(c)
	}
	switch a := advice.(type) {
	case *jmsmodel.Client:
		nested(&connectionInfo{connection: idOf(a), clientID: a.ClientID, user: a.User})
		c.text(&a.Address)
	case *jmsmodel.Consumer:
		nested(&consumerInfo{
			consumer: idOf(a), from: a.From, clientID: a.ClientID, durable: a.Durable, selector: a.Selector, prefetch: int32(a.Prefetch),
			priority: byte(a.Priority), browse: a.Browser, noLocal: a.NoLocal, exclusive: a.Exclusive, retroactive: a.Retroactive,
		})
		c.skipFlags(1) // no range acks
		c.skipIDs()    // network path
	case *jmsmodel.Producer:
		nested(&producerInfo{producer: idOf(a), to: a.To})
	case *jmsmodel.Departure:
		nested(&remove{object: idOf(a.Of)})
	case *jmsmodel.DestinationChange:
		nested(&destinationInfo{destination: a.Destination, remove: a.Gone})
	case *jmsmodel.Message:
		nested(pack(a, 0))
	}
}

// idOf names a connection, a consumer or a producer.
func idOf(party jmsmodel.Advice) id {
	switch p := party.(type) {
	case *jmsmodel.Client:
		return id{kind: kindConnectionID, connection: p.Connection}
	case *jmsmodel.Consumer:
		return id{kindConsumerID, p.ID.Connection, p.ID.Session, p.ID.Value}
	case *jmsmodel.Producer:
		return id{kindProducerID, p.ID.Connection, p.ID.Session, p.ID.Value}
	}
	return id{}
}

func (i id) member() jmsmodel.MemberID {
	return jmsmodel.MemberID{Connection: i.connection, Session: i.session, Value: i.value}
}

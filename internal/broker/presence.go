package broker

import (
	"cmp"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/presence"
)

// Parties is the node's connections, consumers and producers, as advisories tell of them.
func (b *Broker) Parties() *presence.Registry { return b.parties }

// Permissions is what the session may do, for as long as it lasts.
func (s *Session) Permissions() *auth.Permissions { return &s.may }

// Introduce lists the connection among the node's parties, and from then on its consumers. The id is the one that its
// client goes by, if its protocol has that.
func (s *Session) Introduce(id string) {
	s.broker.replica.Lock()
	defer s.broker.replica.Unlock()
	if s.ended != nil {
		return
	}
	login := &s.identity.Login
	s.party = &presence.Party{User: login.User, Client: &jmsmodel.Client{
		Connection: cmp.Or(id, "ID:"+s.connectionID().String()), ClientID: login.ClientName, User: login.User, Address: "tcp://" + login.Remote,
	}}
	s.broker.parties.Add(s.party)
}

// describe readies a new consumer's party. That is listed once the consumer is confirmed, so that whoever hears of it
// and publishes reaches it.
func (c *consumer) describe(sub *Subscription) {
	connection := c.session.party
	if connection == nil {
		return
	}
	described := sub.Described
	if described == nil {
		described = &jmsmodel.Consumer{
			From: jmsmodel.DestinationOf(sub.Source, sub.Topic), Durable: sub.Durable, Browser: sub.Browse, Exclusive: sub.Exclusive,
		}
	}
	if described.ID == (jmsmodel.MemberID{}) {
		described.ID = jmsmodel.MemberID{Connection: connection.Client.Connection, Value: int64(c.id)}
	}
	described.ClientID, described.Prefetch = connection.Client.ClientID, c.prefetch
	c.party = &presence.Party{User: connection.User, Consumer: described, Measure: c.measure}
}

func (c *consumer) list() {
	if c.party != nil {
		c.session.broker.parties.Add(c.party)
	}
}

func (c *consumer) unlist() {
	c.session.broker.parties.Remove(c.party)
	c.party = nil
}

func (c *consumer) measure() presence.Figures {
	c.session.broker.replica.Lock()
	defer c.session.broker.replica.Unlock()
	return presence.Figures{Sent: c.sends, Settled: c.work.ever.count, Held: int64(c.len() - len(c.standby))}
}

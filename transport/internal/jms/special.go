package jms

import (
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/presence"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/special"
	"github.com/sluicemq/sluice/transport/internal/request"
)

// accept returns what the broker is to store for m. That is nothing for a request to a special destination, which
// holds up the reader until it is carried out, so that it keeps its place among the client's sends.
func (s *session) accept(m *jmsmodel.Message) ([]message.Message, *refusal.Error) {
	return s.special.Accept(s.socket.Context(), s, m)
}

// User is who has logged in.
func (s *session) User() string { return s.client.Login.User }

// Reply stores messages at once or not at all. To wait for room could be to wait for the reader.
func (s *session) Reply(messages []message.Message) *refusal.Error {
	return s.requests.Call(func(r broker.Request) { s.Commit(r, &broker.Transaction{Messages: messages}) })
}

// url is where the client has connected to.
func (s *session) url() string {
	if s.client.Login.Protocol == "stomp" {
		return "stomp://" + s.socket.LocalAddr().String()
	}
	return "tcp://" + s.socket.LocalAddr().String()
}

// subscribeSpecial reports whether it has dealt with a subscription, as that is to a special destination, or has the name of one that is.
func (cs *Consumers) subscribeSpecial(name string, s *Subscription, done request.Done) bool {
	advisory, err := special.CheckSource(s.From)
	cs.mu.Lock()
	taken := advisory && cs.byName[name] != nil
	cs.mu.Unlock()
	switch {
	case err != nil:
		done(err)
	case taken || cs.advisees.has(name):
		done(nameInUse(name))
	case advisory:
		cs.advisees.subscribe(name, *s, done)
	default:
		return false
	}
	return true
}

// described is s as advisories tell of it.
func (s *Subscription) described() *jmsmodel.Consumer {
	return &jmsmodel.Consumer{
		ID: s.ID, From: s.From, Durable: s.Durable, Selector: s.Selector, Priority: s.Priority,
		Browser: s.Browse, NoLocal: s.NotFrom != "", Exclusive: s.Exclusive, Retroactive: s.Retroactive,
	}
}

// Producers is those that a link's client has announced. Only advisories and statistics need them.
type Producers struct {
	user    string
	parties *presence.Registry
	byID    map[jmsmodel.MemberID]*presence.Party
}

// Add lists a producer. It passes over one with no destination, as ActiveMQ does, and those beyond the bounds: a client
// that never closes its producers can still send.
func (ps *Producers) Add(p jmsmodel.Producer) {
	if p.To.Name == "" || special.Is(p.To) || len(p.To.Name)+len(p.ID.Connection) > MaxName || len(ps.byID) >= broker.MaxProducers || ps.byID[p.ID] != nil {
		return
	}
	ps.byID[p.ID] = &presence.Party{User: ps.user, Producer: &p}
	ps.parties.Add(ps.byID[p.ID])
}

// Remove undoes Add.
func (ps *Producers) Remove(id jmsmodel.MemberID) {
	ps.parties.Remove(ps.byID[id])
	delete(ps.byID, id)
}

// RemoveSession removes those of one JMS session.
func (ps *Producers) RemoveSession(session int64) {
	for id := range ps.byID {
		if id.Session == session {
			ps.Remove(id)
		}
	}
}

func (ps *Producers) close() {
	for id := range ps.byID {
		ps.Remove(id)
	}
}

package jms

import (
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Word makes any text fit to be one word of a name.
func Word(text string) string { return jmsmodel.Word(text) }

// durableName is the broker's name for one of this client's durable subscriptions.
func (c *Client) durableName(name string) string { return jmsmodel.DurableName(c.ID, name) }

// Unsubscribe deletes a durable subscription and its messages.
func (cs *Consumers) Unsubscribe(name string) *refusal.Error {
	s, durable := cs.session, cs.session.client.durableName(name)
	if s.client.ID == "" { // so other connections have the same subscription
		if err := cs.checkUnused(durable); err != nil {
			return err
		}
		if err := s.onceReleased(func() *refusal.Error { return s.CheckUnused(s.socket.Context(), durable) })(); err != nil {
			return err
		}
	}
	dropped, err := cs.dropDurable(durable, "")
	if err == nil && !dropped {
		return refusal.New(refusal.NotFound, "this client id has no durable subscription %.80q", name)
	}
	return err
}

// dropDurable deletes the subscriptions of a name, except the one to the topic keep.
func (cs *Consumers) dropDurable(durable string, keep destination.Name) (dropped bool, _ *refusal.Error) {
	s := cs.session
	topics, err := s.DurableTopics(s.socket.Context(), durable)
	if err != nil {
		return false, refused(err)
	}
	if err := cs.checkUnused(durable); err != nil {
		return false, err
	}
	for _, topic := range topics {
		if topic.WithoutStems() != keep.WithoutStems() {
			if err := s.requests.Call(func(r broker.Request) { s.Unsubscribe(r, topic, durable) }); err != nil {
				return false, err
			}
			dropped = true
		}
	}
	return dropped, nil
}

func (cs *Consumers) checkUnused(durable string) *refusal.Error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.byID {
		if c.terms.Durable == durable {
			return refusal.New(refusal.InUse, "the durable subscription %.80q is in use; close its consumer first", c.Durable)
		}
	}
	return nil
}

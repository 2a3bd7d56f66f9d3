package jms

import (
	"net/url"
	"strings"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Word makes any text fit to be one word of a name.
func Word(text string) string { return strings.ReplaceAll(url.QueryEscape(text), ".", "%2E") }

// durableName is the broker's name for one of this client's durable subscriptions.
func (l *Link) durableName(name string) string {
	if l.client.ID == "" {
		return Word(name)
	}
	return Word(l.client.ID) + "." + Word(name)
}

// prepareDurable drops a subscription of the same name to another topic, as JMS requires.
func (l *Link) prepareDurable(request *broker.Subscription) *refusal.Error {
	_, err := l.dropDurable(request.Durable, request.Source)
	return err
}

// Unsubscribe deletes a durable subscription and its messages.
func (l *Link) Unsubscribe(name string) *refusal.Error {
	dropped, err := l.dropDurable(l.durableName(name), "")
	if err == nil && !dropped {
		return refusal.New(refusal.NotFound, "this client id has no durable subscription %.80q", name)
	}
	return err
}

// dropDurable deletes the subscriptions of a name, except the one to the topic keep.
func (l *Link) dropDurable(durable string, keep destination.Name) (dropped bool, _ *refusal.Error) {
	topics, err := l.session.DurableTopics(l.socket.Context(), durable)
	if err != nil {
		return false, refused(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.consumers {
		if c.request.Durable == durable {
			return false, refusal.New(refusal.InUse, "the durable subscription %.80q is in use; close its consumer first", c.Durable)
		}
	}
	for _, topic := range topics {
		if topic != keep {
			if err := l.call(func(r broker.Request) { l.session.Unsubscribe(r, topic, durable) }); err != nil {
				return false, err
			}
			dropped = true
		}
	}
	return dropped, nil
}

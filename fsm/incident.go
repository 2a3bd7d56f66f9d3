package fsm

import (
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// IncidentKind is one kind of Incident, or several together.
type IncidentKind uint8

// The kinds.
const (
	// Expired and DeadLettered have the message in Stored. It may have been freed since.
	Expired IncidentKind = 1 << iota
	DeadLettered
	// Unheard is a message that is not persistent, and came to a destination with no consumer.
	Unheard
	// QueueMade and QueueGone are for subscriptions too.
	QueueMade
	QueueGone
	// TopicUsed is any publish to a topic.
	TopicUsed
)

// Incident is something that only an onlooker wants to know. A replica reports just the kinds that its own node
// has asked for, so nothing in the state may depend on them.
type Incident struct {
	Kind IncidentKind
	destination.Destination
	// Stored has only the id, the time and the size of an Unheard message.
	Stored  Located
	unheard *Message
}

// Witness sets the kinds of incident that later entries report.
func (m *Machine) Witness(kinds IncidentKind) { m.effects.witnessed = kinds }

func (e *Effects) report(kind IncidentKind, at destination.Destination) {
	if e.witnessed&kind != 0 {
		e.Incidents = append(e.Incidents, Incident{Kind: kind, Destination: at})
	}
}

func (h host) Mourn(origin destination.Name, key queue.Key, ref *queue.Ref, fate queue.Fate) {
	kind, effects := Expired, &h.m.effects
	if fate == queue.Buried {
		kind = DeadLettered
	}
	if effects.witnessed&kind != 0 {
		stored := View(h).Locate(queue.Held{Key: key, Ref: *ref})
		effects.Incidents = append(effects.Incidents, Incident{Kind: kind, Destination: destination.Destination{Name: origin}, Stored: stored})
	}
}

// reportPublish comes before the message gets its id.
func (m *Machine) reportPublish(msg *Message) {
	if m.effects.witnessed&(Unheard|TopicUsed) == 0 {
		return
	}
	for _, end := range m.ends(msg) {
		if end.Topic {
			m.effects.report(TopicUsed, end)
		}
		if m.effects.witnessed&Unheard != 0 && msg.NonPersistent && msg.Delay == 0 && !m.hasConsumer(end) {
			stored := Located{Held: queue.Held{Ref: queue.Ref{ID: m.messages.bodies.NextID(), Size: msg.Size, Published: m.env.Now}}}
			m.effects.Incidents = append(m.effects.Incidents, Incident{Kind: Unheard, Destination: end, Stored: stored, unheard: new(*msg)})
		}
	}
}

func (m *Machine) hasConsumer(d destination.Destination) bool {
	if d.Topic {
		return len(m.routes.To(d).Audiences) > 0
	}
	q := m.queues.peek(d.Name)
	return q != nil && q.View(m.env).Stats().Consumers > 0
}

// Unheard returns the message of such an incident, or nil if its content cannot be read.
func (i *Incident) Unheard() *message.Delivery {
	published := i.Stored.Ref.Published
	at := func(t sat.Time) time.Time { return time.Unix(0, t.Nanos()) }
	d := &message.Delivery{Message: i.unheard.Message, ID: i.Stored.Ref.ID, Published: at(published), Attempt: 1}
	if new(codec.Coder).Decode(i.unheard.level, i.unheard.tail, (*content)(&d.Message)) != nil {
		return nil
	}
	if d.TTL > 0 {
		d.Expires = at(published.Add(d.TTL))
	}
	return d
}

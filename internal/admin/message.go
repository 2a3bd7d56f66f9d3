package admin

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// maxPeekBody is as much as is shown of a body.
const maxPeekBody = 64 << 10

// Messages finds single messages, and acts on those that a filter chooses.
type Messages struct{ *Caller }

// Messages returns that part of the caller's requests.
func (c *Caller) Messages() Messages { return Messages{c} }

// PeekedMessage is a message seen without leasing it.
type PeekedMessage struct {
	ID      uint64            `json:"id"`
	State   queue.State       `json:"state"`
	Key     string            `json:"key,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// Body is set if it is text, and else BodyBase64. Size tells whether it was cut short.
	Body       string `json:"body"`
	BodyBase64 []byte `json:"body_base64,omitempty"`
	Size       int    `json:"size"`

	Priority      int       `json:"priority"`
	NonPersistent bool      `json:"non_persistent,omitempty"`
	Published     time.Time `json:"published"`
	Due           time.Time `json:"due,omitzero"`
	Expires       time.Time `json:"expires,omitzero"`
	// Attempts counts those that failed, here or, for a dead letter, in its Origin. Reason is why the last did.
	Attempts int    `json:"attempts"`
	Origin   string `json:"origin,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Dead     bool   `json:"dead,omitempty"`

	// Holder has had it since Leased, or AckedBy has finished it at Acked.
	Holder  string    `json:"holder,omitempty"`
	Leased  time.Time `json:"leased,omitzero"`
	AckedBy string    `json:"acked_by,omitempty"`
	Acked   time.Time `json:"acked,omitzero"`

	// Next is set on the last message of a page that has a next, as an answer over the client port has no headers.
	Next string `json:"next,omitempty"`

	// JMS is set for a message that was sent over OpenWire or STOMP.
	JMS *JMSMessage `json:"jms,omitempty"`
}

// JMSMessage is what only JMS knows of a message.
type JMSMessage struct {
	ID string `json:"id"`
	// Form is text, bytes, map, object, stream or empty.
	Form string `json:"form"`
	// Properties and Map have their Java types, as far as JSON has them.
	Properties map[string]any `json:"properties,omitempty"`
	Map        map[string]any `json:"map,omitempty"`
}

func timeOf(t sat.Time) time.Time {
	if t.IsZero() {
		return time.Time{}
	}
	return time.Unix(0, t.Nanos())
}

func describeMessage(d *message.Delivery, held *queue.Held, in destination.Name) PeekedMessage {
	p := PeekedMessage{
		ID: d.ID, State: held.State, Key: d.Key, Size: len(d.Body),
		Priority: d.Priority, NonPersistent: d.NonPersistent, Published: d.Published, Due: timeOf(held.Due), Expires: d.Expires,
		Attempts: max(d.Attempt-1, d.Failures), Origin: string(d.Origin), Dead: held.Ref.IsDead(),
	}
	if note := held.Ref.Note; note != nil {
		p.Reason = note.Reason()
	}
	if held.State == queue.Acked {
		p.AckedBy, p.Acked = held.Client, timeOf(held.Since)
	} else {
		p.Holder, p.Leased = held.Client, timeOf(held.Since)
	}
	if len(d.Attachment) > 0 {
		p.JMS = describeJMS(jmsmodel.FromBroker(d, in))
	}
	if shown := d.Body[:min(len(d.Body), maxPeekBody)]; utf8.Valid(d.Body) {
		p.Body = strings.ToValidUTF8(string(shown), "")
	} else {
		p.BodyBase64 = bytes.Clone(shown)
	}
	if len(d.Headers) > 0 {
		p.Headers = map[string]string{}
		for _, h := range d.Headers {
			p.Headers[h.Name] = h.Value
		}
	}
	return p
}

func describeJMS(m *jmsmodel.Message) *JMSMessage {
	described := &JMSMessage{ID: m.ID.String(), Form: m.Form.String(), Properties: describeEntries(m.Properties)}
	if entries, ok := m.MapBody(); ok {
		described.Map = describeEntries(entries)
	}
	return described
}

// describeEntries cuts the texts short, once they come to maxPeekBody together.
func describeEntries(entries []javaio.Entry) map[string]any {
	values, room := make(map[string]any, len(entries)), maxPeekBody
	for _, e := range entries {
		switch text := e.String(); e.Type {
		case javaio.Null:
			values[e.Name] = nil
		case javaio.Boolean:
			values[e.Name] = e.Bits != 0
		case javaio.Byte, javaio.Short, javaio.Integer, javaio.Long, javaio.Float, javaio.Double:
			if values[e.Name] = text; json.Valid([]byte(text)) { // which NaN is not
				values[e.Name] = json.Number(text)
			}
		default:
			text = text[:min(len(text), room)]
			values[e.Name], room = strings.ToValidUTF8(text, ""), room-len(text)
		}
	}
	return values
}

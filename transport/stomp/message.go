package stomp

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
)

func noTransformation() *refusal.Error {
	return refusal.New(refusal.BadRequest, "the transformation header is not supported; send text or bytes")
}

func (c *connection) toMessage(f *frame) (*jmsmodel.Message, *refusal.Error) {
	if f.get("destination") == "" {
		return nil, missing(f, "destination")
	}
	c.sent++
	m := &jmsmodel.Message{
		ID:   jmsmodel.MessageID{Connection: c.link.ID, Session: -1, Producer: 1, Sequence: c.sent},
		Form: jmsmodel.Text, Body: f.body, Priority: message.DefaultPriority, Timestamp: time.Now().UnixMilli(),
	}
	_, counted := f.lookup("content-length")
	if form := strings.ToLower(f.get(jmsmodel.FormHeader)); form == "bytes" || counted && form != "text" {
		m.Form = jmsmodel.Bytes
	}
	seen := make(map[string]bool, len(f.headers))
	for _, h := range f.headers {
		if !seen[h.name] {
			seen[h.name] = true
			if err := c.applyHeader(m, h); err != nil {
				return nil, err
			}
		}
	}
	return m, nil
}

func (c *connection) applyHeader(m *jmsmodel.Message, h header) (err *refusal.Error) {
	var n int64
	switch h.name {
	case "destination":
		m.Destination, err = c.destination(h.value)
	case "reply-to":
		if !strings.HasPrefix(h.value, "/") { // not a destination, so the application's own
			m.Properties = append(m.Properties, javaio.Entry{Name: h.name, Value: javaio.Text(h.value)})
			break
		}
		m.ReplyTo, err = c.destination(h.value)
	case "correlation-id":
		m.CorrelationID = h.value
	case "type":
		m.Type = h.value
	case "persistent":
		m.Persistent = h.value == "true"
	case "expires":
		m.Expiration, err = number(h, 64)
	case "priority":
		n, err = number(h, 32)
		m.Priority = int(n)
	case "JMSXGroupID":
		m.Group = h.value
	case "JMSXGroupSeq":
		n, err = number(h, 32)
		m.GroupSequence = int32(n)
	case "transformation":
		err = noTransformation()
	case "receipt", "transaction", "content-length", "message-id", "subscription", "ack", "redelivered", "timestamp", "JMSXUserID":
	default:
		m.Properties = append(m.Properties, javaio.Entry{Name: h.name, Value: javaio.Text(h.value)})
	}
	return err
}

func number(h header, bits int) (int64, *refusal.Error) {
	n, err := strconv.ParseInt(h.value, 10, bits)
	if err != nil {
		return 0, refusal.New(refusal.BadRequest, "%s is %.40q; give a whole number", h.name, h.value)
	}
	return n, nil
}

// fromMessage completes a MESSAGE frame.
func (c *connection) fromMessage(f *frame, m *jmsmodel.Message) {
	if m.Form == jmsmodel.Text || m.Form == jmsmodel.Bytes {
		f.body = m.Body
	}
	if m.Form == jmsmodel.Bytes || bytes.IndexByte(f.body, 0) >= 0 {
		f.add("content-length", strconv.Itoa(len(f.body)))
	}
	f.add("destination", c.path(m.Destination))
	f.add("message-id", m.ID.String())
	f.add("timestamp", strconv.FormatInt(m.Timestamp, 10))
	f.add("expires", strconv.FormatInt(m.Expiration, 10))
	f.add("priority", strconv.Itoa(m.Priority))
	f.add("correlation-id", m.CorrelationID)
	f.add("reply-to", c.path(m.ReplyTo))
	f.add("type", m.Type)
	f.add("original-destination", c.path(m.Origin))
	f.add("JMSXGroupID", m.Group)
	if m.Persistent {
		f.add("persistent", "true")
	}
	if m.Redeliveries > 0 {
		f.add("redelivered", "true")
	}
	// Some clients take the last of two headers, so a property never repeats one of ours.
	ours := frame{headers: f.headers}
	for _, p := range m.Properties {
		if _, taken := ours.lookup(p.Name); !taken && p.Name != "content-length" && p.Name != "ack" && p.Name != "subscription" {
			f.headers = append(f.headers, header{p.Name, p.String()})
		}
	}
}

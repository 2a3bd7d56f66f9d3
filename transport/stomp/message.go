package stomp

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/xstream"
)

// aliases are the JMS names under which ActiveMQ takes a header too.
var aliases = map[string]string{
	"JMSCorrelationID": "correlation-id", "JMSType": "type", "JMSExpiration": "expires", "JMSPriority": "priority",
	"JMSTimestamp": "timestamp",
}

func (c *connection) toMessage(f *frame) (*jmsmodel.Message, *refusal.Error) {
	if f.get("destination") == "" {
		return nil, missing(f, "destination")
	}
	form, err := formOf(f)
	if err != nil {
		return nil, err
	}
	c.sent++
	now := time.Now().UnixMilli()
	m := &jmsmodel.Message{
		ID:   jmsmodel.MessageID{Connection: c.link.ID, Session: jmsmodel.NoSession, Producer: 1, Sequence: c.sent},
		Form: form, Body: f.body, Priority: message.DefaultPriority, Timestamp: now, LivesFrom: now,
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
	if _, counted := f.lookup("content-length"); !counted {
		transformation(f.get(transformationHeader)).read(m)
	}
	return m, nil
}

func formOf(f *frame) (jmsmodel.Form, *refusal.Error) {
	_, counted := f.lookup("content-length")
	switch name, given := f.lookup(jmsmodel.FormHeader); {
	case strings.EqualFold(name, "bytes"), !given && counted:
		return jmsmodel.Bytes, nil
	case strings.EqualFold(name, "text"), !given:
		return jmsmodel.Text, nil
	default:
		return 0, refusal.New(refusal.BadRequest, "%s is %.40q; use text or bytes", jmsmodel.FormHeader, name)
	}
}

func (c *connection) applyHeader(m *jmsmodel.Message, h header) (err *refusal.Error) {
	var n int64
	switch cmp.Or(aliases[h.name], h.name) {
	case "":
		err = refusal.New(refusal.BadRequest, "a header has no name; write name:value")
	case "destination":
		m.Destination, err = c.destination(h.value)
	case "reply-to":
		if !isPath(h.value) { // the application's own
			m.Properties = append(m.Properties, javaio.Entry{Name: h.name, Value: javaio.Text(h.value)})
			break
		}
		m.ReplyTo, err = c.destination(h.value)
	case "JMSReplyTo":
		m.ReplyTo = jmsmodel.ParseDestination(h.value, jmsmodel.Queue)
	case "correlation-id":
		m.CorrelationID, m.EmptyCorrelationID = h.value, h.value == ""
	case "type":
		m.Type, m.EmptyType = h.value, h.value == ""
	case "persistent":
		m.Persistent = h.value == "true"
	case "JMSDeliveryMode":
		m.Persistent, err = deliveryMode(h)
	case "timestamp":
		m.Timestamp, err = number(h, 64)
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
	case "JMSRedelivered", "JMSXDeliveryCount":
		if h.value != "1" && !strings.EqualFold(h.value, "false") {
			err = refusal.New(refusal.BadRequest, "%s is %.40q, but a message begins undelivered; leave the header out", h.name, h.value)
		}
	case "receipt", "transaction", "content-length", "message-id", "subscription", "ack", "redelivered", "JMSXUserID":
	default:
		m.Properties = append(m.Properties, javaio.Entry{Name: h.name, Value: javaio.Text(h.value)})
	}
	return err
}

func deliveryMode(h header) (persistent bool, _ *refusal.Error) {
	switch strings.ToUpper(h.value) {
	case "PERSISTENT", "2":
		return true, nil
	case "NON_PERSISTENT", "1":
		return false, nil
	}
	return false, refusal.New(refusal.BadRequest, "%s is %.40q; use PERSISTENT or NON_PERSISTENT", h.name, h.value)
}

func number(h header, bits int) (int64, *refusal.Error) {
	n, err := strconv.ParseInt(trim(h.value), 10, bits)
	if err != nil {
		return 0, refusal.New(refusal.BadRequest, "%s is %.40q; give a whole number that fits in %d bits", h.name, h.value, bits)
	}
	return n, nil
}

// fromMessage completes a MESSAGE frame.
func (c *connection) fromMessage(f *frame, m *jmsmodel.Message, t transformation) {
	t.write(f, m)
	if m.Form == jmsmodel.Bytes || f.get(failureHeader) != "" || bytes.IndexByte(f.body, 0) >= 0 {
		f.add("content-length", strconv.Itoa(len(f.body)))
	}
	f.add("destination", c.path(m.Destination))
	f.add("message-id", m.JMSMessageID())
	f.add("timestamp", strconv.FormatInt(m.Timestamp, 10))
	f.add("expires", strconv.FormatInt(m.Expiration, 10))
	f.add("priority", strconv.Itoa(m.Priority))
	f.add("reply-to", c.path(m.ReplyTo))
	f.add("original-destination", c.path(m.Origin))
	f.add("JMSXGroupID", m.Group)
	f.add("JMSXUserID", m.User)
	if m.CorrelationID != "" || m.EmptyCorrelationID {
		f.headers = append(f.headers, header{"correlation-id", m.CorrelationID})
	}
	if m.Type != "" || m.EmptyType {
		f.headers = append(f.headers, header{"type", m.Type})
	}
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
			f.headers = append(f.headers, header{p.Name, xstream.Spell(p.Value)})
		}
	}
}

package jmsmodel

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// Headers with a meaning. Every other header is a property.
const (
	correlationHeader = "JMSCorrelationID"
	replyToHeader     = "JMSReplyTo"
	typeHeader        = "JMSType"
	// FormHeader is "text" or "bytes", for a sender whose protocol has no other way to say.
	FormHeader   = "amq-msg-type"
	retainHeader = "ActiveMQ.Retain"
)

// nativeConnection is in the JMSMessageID of a message that was sent without one.
const nativeConnection = "ID:sluice"

// longestMillis stands in for any longer delay or lifetime, such as Long.MAX_VALUE.
const longestMillis = int64(limits.MaxDuration / time.Millisecond)

// ToBroker makes a message for each member of m's destination. If m is scheduled, each waits there; see ToJob for what cannot.
func (m *Message) ToBroker(now time.Time) ([]message.Message, *refusal.Error) {
	m, delay, err := m.delayed()
	if err != nil {
		return nil, err
	}
	return m.toBroker(now, delay)
}

func (m *Message) toBroker(now time.Time, delay int64) ([]message.Message, *refusal.Error) {
	members, err := m.Destination.Members()
	if err != nil {
		return nil, err
	}
	out := message.Message{
		Key: m.Group, Body: m.Body, NonPersistent: !m.Persistent, Priority: min(max(m.Priority, 0), 9),
		Delay: millis(delay), DeadLetter: DeadLetterQueue,
	}
	if m.EndsGroup() {
		out.Grouping = message.EndsGroup
	} else if m.Group != "" {
		out.Grouping = message.Grouped
	}
	if strings.Contains(m.Destination.Name, ",") {
		m.Origin = m.Destination
	}
	if m.Expiration > 0 {
		// The sender's two times give the lifetime even if its clock is wrong. As in
		// ActiveMQ, the lifetime starts when the delay ends.
		sent := cmp.Or(m.LivesFrom, m.Timestamp)
		if sent <= 0 {
			sent = now.UnixMilli()
		}
		m.Expiration += min(delay, math.MaxInt64-m.Expiration)
		if out.TTL = millis(max(m.Expiration-sent, 1)); m.Expiration <= sent {
			out.Delay = max(out.Delay, out.TTL) // it has expired, so no waiting consumer may get it
		}
		if m.Timestamp > 0 {
			m.Timestamp += min(delay, math.MaxInt64-m.Timestamp)
		}
	}
	a := attachment{Message: m, nullBody: m.Body == nil}
	for _, p := range m.Properties {
		if !isPendingJobID(p) {
			out.Headers = append(out.Headers, message.Header{Name: p.Name, Value: p.String()})
		}
		if p.Type != javaio.String {
			a.typed = append(a.typed, p)
		}
	}
	out.Headers = m.appendJMSHeaders(out.Headers)
	c := javaio.NewWriter(nil)
	if !a.code(&c) {
		return nil, refusal.New(refusal.BadRequest, "the message cannot be stored: %v", c.Err())
	}
	out.Attachment = c.Buffer()
	copies := make([]message.Message, len(members))
	for i, member := range members {
		if member.IsTopic() && strings.EqualFold(m.property(retainHeader).String(), "true") {
			return nil, refusal.New(refusal.BadRequest, "%s is not supported; give the topic keep_acked, and retroactive consumers get its recent messages", retainHeader)
		}
		out.To, out.Topic = member.BrokerName().Literal(), member.IsTopic()
		copies[i] = out
	}
	return copies, nil
}

func (m *Message) appendJMSHeaders(headers []message.Header) []message.Header {
	add := func(name, value string, evenIfEmpty bool) {
		if value != "" || evenIfEmpty {
			headers = append(headers, message.Header{Name: name, Value: value})
		}
	}
	add(correlationHeader, m.CorrelationID, m.EmptyCorrelationID)
	add(replyToHeader, m.ReplyTo.String(), false)
	add(typeHeader, m.Type, m.EmptyType)
	return headers
}

func millis(n int64) time.Duration { return time.Duration(min(n, longestMillis)) * time.Millisecond }

// FromBroker is a delivery, sent over any protocol and read from a queue, as JMS sees it.
func FromBroker(d *message.Delivery, from destination.Name) *Message {
	a := attachment{Message: new(Message)}
	c := javaio.NewReader(d.Attachment)
	if !a.code(&c) {
		a = attachment{Message: fromNative(d)}
	}
	m := a.Message
	if m.Destination = DestinationOf(d.To, d.Topic); from != "" && !from.IsSubscription() {
		m.Destination = DestinationOf(from, false) // it may have come by way of a virtual topic, or as a dead letter
	}
	m.Group, m.Persistent, m.Priority, m.Replays = d.Key, !d.NonPersistent, d.Priority, d.Replays
	if m.BrokerIn = d.Published.UnixMilli(); d.Grouping == message.Ungrouped {
		m.Group = ""
	}
	if m.Body = d.Body; a.nullBody {
		m.Body = nil
	} else if d.Body == nil {
		m.Body = []byte{}
	}
	if m.Redeliveries = d.Attempt - 1; d.Redelivered {
		m.Redeliveries = max(m.Redeliveries, 1)
	}
	for _, h := range d.Headers {
		switch h.Name {
		case correlationHeader:
			m.CorrelationID, m.EmptyCorrelationID = h.Value, h.Value == ""
		case replyToHeader:
			m.ReplyTo = ParseDestination(h.Value, Queue)
		case typeHeader:
			m.Type, m.EmptyType = h.Value, h.Value == ""
		default:
			m.Properties = append(m.Properties, javaio.Entry{Name: h.Name, Value: javaio.Text(h.Value)})
		}
	}
	for _, p := range a.typed {
		m.setProperty(p.Name, p.Value)
	}
	m.nameJob(d.ID)
	if published := cmp.Or(d.ForwardedFrom, d.Destination()); m.Origin == (Destination{}) && DestinationOf(published.Name, published.Topic) != m.Destination {
		m.Origin = DestinationOf(published.Name, published.Topic)
	}
	const originalExpiration = "originalExpiration"
	if d.Origin != "" {
		m.Origin = DestinationOf(d.Origin, false)
		const cause = "dlqDeliveryFailureCause"
		if whole := m.property(cause).Text; whole == "" || !strings.HasPrefix(whole, d.Reason) { // a migrated one may be longer than a reason
			m.setProperty(cause, javaio.Text(d.Reason))
		}
		if m.property(originalExpiration).Type == javaio.Null { // readers of dead letters take it for granted
			m.setProperty(originalExpiration, javaio.Value{Type: javaio.Long, Bits: m.Expiration})
		}
	}
	if m.Expiration != 0 && d.Expires.IsZero() {
		// A dead letter no longer expires, and the client must not think that it has.
		m.setProperty(originalExpiration, javaio.Value{Type: javaio.Long, Bits: m.Expiration})
		m.Expiration = 0
	}
	return m
}

func fromNative(d *message.Delivery) *Message {
	m := &Message{
		ID:        MessageID{Connection: nativeConnection, Sequence: int64(d.ID)},
		Timestamp: d.Published.UnixMilli(),
		Form:      Text,
	}
	if !d.Expires.IsZero() {
		m.Expiration = d.Expires.UnixMilli()
	}
	if slices.Contains(d.Headers, message.Header{Name: FormHeader, Value: "bytes"}) || !utf8.Valid(d.Body) {
		m.Form = Bytes
	}
	return m
}

package jmsmodel

import (
	"bytes"
	"compress/zlib"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/selector"
)

// maxInflated bounds what is shown of a compressed map.
const maxInflated = 1 << 20

// NativeID returns the number in the JMSMessageID of a message that was sent without one.
func NativeID(id string) (number uint64, ok bool) {
	digits, native := strings.CutPrefix(id, nativeConnection+":0:0:")
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, native && err == nil
}

func (f Form) String() string {
	return map[Form]string{Empty: "empty", Bytes: "bytes", Map: "map", Object: "object", Stream: "stream", Text: "text"}[f]
}

// MapBody decodes the body of a MapMessage. It reports false for any other, and for one that is unreadable or too large.
func (m *Message) MapBody() (entries []javaio.Entry, ok bool) {
	body := m.Body
	if m.Form != Map || len(body) == 0 {
		return nil, m.Form == Map
	}
	if m.Compressed {
		inflater, err := zlib.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, false
		}
		if body, err = io.ReadAll(io.LimitReader(inflater, maxInflated)); err != nil {
			return nil, false
		}
	}
	c := javaio.NewReader(body)
	c.Entries(&entries)
	return entries, c.Err() == nil
}

// HasID reports whether a message was sent with this JMSMessageID.
func HasID(d *message.Delivery, id string) bool {
	a, c := attachment{Message: new(Message)}, javaio.NewReader(d.Attachment)
	return len(d.Attachment) > 0 && a.code(&c) && (a.Alias != "" || strings.HasPrefix(id, a.ID.Connection)) && a.JMSMessageID() == id
}

// Fields is the Field method of what FromBroker returns. A search reads every message once, so it is spared
// the translation where a header as it stands is the answer.
func Fields(d *message.Delivery, from destination.Name) selector.Fields {
	var m *Message
	return func(name string) selector.Value {
		if m == nil && len(d.Attachment) == 0 && !strings.HasPrefix(name, "JMS") && d.Origin == "" {
			if at := slices.IndexFunc(d.Headers, func(h message.Header) bool { return h.Name == name }); at >= 0 {
				return selector.Text(d.Headers[at].Value)
			}
			return selector.Value{}
		}
		if m == nil {
			m = FromBroker(d, from)
		}
		return m.Field(name)
	}
}

// Published is Fields for a message that is in no queue yet. It reports whether a JMS client sent it, which
// chooses each property's type.
func Published(d *message.Delivery) (_ selector.Fields, typed bool) {
	a, c := attachment{Message: new(Message)}, javaio.NewReader(d.Attachment)
	return Fields(d, ""), len(d.Attachment) > 0 && a.code(&c) && a.ID.Session != NoSession
}

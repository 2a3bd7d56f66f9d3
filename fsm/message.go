package fsm

import (
	"math"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// Message is one message of a Publish. What no rule depends on is its content, which the proposing
// node encodes once, and which Apply stores without reading.
type Message struct {
	// Message has no Headers, Attachment or Body. They are in the content.
	message.Message
	// Size is what it is charged to store or temp: its own bytes and account.StoredOverhead.
	Size     sat.Size
	Verdicts queue.Verdicts
	// Death is set for a dead letter that is migrated from another broker.
	Death *queue.Death
	// Account is that of a queue.Ref.
	Account string

	// head and tail together are the content, at its own level. After decoding it is all in tail.
	head, tail []byte
	level      codec.Level
	// pinned is where routes forwarded it when its branch was prepared.
	pinned []destination.Destination
}

// Set readies a message for the log. It keeps the body, and nothing else that could be altered.
func (m *Message) Set(given *message.Message) {
	const framing = 8
	size := given.Bytes()
	*m = Message{Message: *given, Size: sat.SizeOf(size + account.StoredOverhead), tail: given.Body}
	m.head, m.level = new(codec.Coder).Append(make([]byte, 0, size-len(m.Body)+len(m.To)+framing), (*content)(&m.Message))
	m.Headers, m.Attachment, m.Body = nil, nil, nil
}

// Code lists the fields that rules depend on.
func (m *Message) Code(c *codec.Coder) {
	codec.String(c, &m.To)
	codec.Bool(c, &m.Topic)
	codec.String(c, &m.Key)
	codec.String(c, &m.DedupID)
	codec.Bool(c, &m.NonPersistent)
	codec.Int(c, &m.Priority)
	codec.Int(c, &m.Delay)
	codec.Int(c, &m.TTL)
	codec.String(c, &m.DeadLetter)
	m.Size.Code(c)
	codec.Joined(c, &m.head, &m.tail)
	c.Require(m.level)
	codec.Added(c, codec.NoWording, &m.level, codeLevel)
	codec.Added(c, codec.Stepwise, &m.At, codec.Int)
	codec.Added(c, codec.Stepwise, &m.Unrouted, codec.Bool)
	codec.AddedRecord(c, codec.Stepwise, &m.Verdicts)
	codec.Added(c, codec.Stepwise, &m.Grouping, codec.Int)
	codec.Added(c, codec.Stepwise, &m.Death, codec.Optional)
	codec.Added(c, codec.Stepwise, &m.Account, codec.String)
}

// due is when its producer wants it delivered, if it is stored now.
func (m *Message) due(now sat.Time) sat.Time {
	if m.At == 0 || m.Delay <= 0 {
		return now.Add(m.Delay)
	}
	const perMilli = int64(time.Millisecond)
	return sat.At(min(max(m.At, 0), math.MaxInt64/perMilli) * perMilli)
}

// KeyBy gives a message the value of one of its headers, if it has that: as its key if it has none, or as its account if
// its key is only a group. It is for a message that Set has readied.
func (m *Message) KeyBy(header string) {
	var c content
	grouped := m.Grouping >= message.Grouped && m.Account == ""
	if m.Key != "" && !grouped || header == "" || new(codec.Coder).Decode(m.level, m.head, &c) != nil {
		return
	}
	at := slices.IndexFunc(c.Headers, func(h message.Header) bool { return h.Name == header })
	if at < 0 || c.Headers[at].Value == m.Key {
		return
	}
	value := c.Headers[at].Value
	if m.Size.Add(sat.SizeOf(len(value))); m.Key == "" {
		m.Key, m.Grouping = value, message.Ungrouped
	} else {
		m.Account = value
	}
}

// surplus is what a name and the framing of headers take beyond the half of account.StoredOverhead
// that is left to them.
func (m *Message) surplus() uint16 {
	excess := sat.SizeOf(len(m.Key) + len(m.head) + len(m.tail) + account.StoredOverhead/2).Minus(m.Size)
	return uint16(min(max(excess.Int64(), 0), math.MaxUint16))
}

// content is a message as it is stored, once however many queues hold it.
type content message.Message

// Code lists the fields that are only carried. The body is the rest, and is written apart so as
// not to be copied.
func (m *content) Code(c *codec.Coder) {
	codec.String(c, &m.To)
	codec.Bool(c, &m.Topic)
	codec.Slice(c, &m.Headers, func(c *codec.Coder, h *message.Header) {
		codec.String(c, &h.Name)
		codec.String(c, &h.Value)
	})
	codec.Bytes(c, &m.Attachment)
	if c.Reading() {
		codec.Rest(c, &m.Body)
	}
}

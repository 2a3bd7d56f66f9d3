package wire

import (
	"time"

	"github.com/sluicemq/sluice/internal/message"
)

// Message and Header are the same in a frame as everywhere else. A frame has no field for an
// Attachment or a DeadLetter.
type (
	Message = message.Message
	Header  = message.Header
)

// Values is the most that m counts towards MaxValues in a Commit.
func Values(m *Message) int {
	const fields = 11
	return 1 + 2*(fields+len(m.Headers))
}

// carriedFields are those that a consumer gets as the producer gave them.
func carriedFields(c *coder, m *Message) {
	text(c, "to", &m.To)
	flag(c, "topic", &m.Topic)
	text(c, "key", &m.Key)
	headers(c, "headers", &m.Headers)
	blob(c, "body", &m.Body)
	flag(c, "non_persistent", &m.NonPersistent)
	numberOr(c, "priority", &m.Priority, message.DefaultPriority)
}

type messageRecord Message

func (m *messageRecord) fields(c *coder) {
	carriedFields(c, (*Message)(m))
	duration(c, "delay_ms", &m.Delay)
	number(c, "at_ms", &m.At)
	duration(c, "ttl_ms", &m.TTL)
	text(c, "dedup_id", &m.DedupID)
}

// Sequence places a publish or a commit in its producer's stream.
type Sequence struct {
	Producer string
	Seq      uint64
	Seen     uint64
	Resent   bool
	Age      time.Duration
}

func (s *Sequence) fields(c *coder) {
	text(c, "producer", &s.Producer)
	number(c, "seq", &s.Seq)
	number(c, "seen", &s.Seen)
	flag(c, "resent", &s.Resent)
	duration(c, "age_ms", &s.Age)
}

// WhenFull is a producer's choice for a limit or a quota that has no room.
type WhenFull string

// The choices.
const (
	ByPolicy WhenFull = ""
	Block    WhenFull = "block"
	Fail     WhenFull = "fail"
)

// Patience says whether to wait for room, and for how long.
type Patience struct {
	WhenFull    WhenFull
	FullTimeout time.Duration
}

func (p *Patience) fields(c *coder) {
	text(c, "when_full", &p.WhenFull)
	duration(c, "full_timeout_ms", &p.FullTimeout)
}

// Publish stores one message.
type Publish struct {
	ID uint64
	Sequence
	Message
	Patience
	// Mixed says that the producer has several keys, and that the client heeds Reply.Split.
	Mixed bool
}

// Op implements Frame.
func (*Publish) Op() Op { return OpPublish }

func (f *Publish) fields(c *coder) {
	number(c, "id", &f.ID)
	f.Sequence.fields(c)
	(*messageRecord)(&f.Message).fields(c)
	f.Patience.fields(c)
	flag(c, "mixed", &f.Mixed)
}

// Ack names one delivery in a transaction.
type Ack struct{ Consumer, Tag uint64 }

func (a *Ack) fields(c *coder) {
	number(c, "consumer", &a.Consumer)
	number(c, "tag", &a.Tag)
}

// Commit is a transaction: publishes and acks that take effect together or not at all.
type Commit struct {
	ID uint64
	Sequence
	Messages []Message
	Acks     []Ack
	Patience
}

// Op implements Frame.
func (*Commit) Op() Op { return OpCommit }

func (f *Commit) fields(c *coder) {
	number(c, "id", &f.ID)
	f.Sequence.fields(c)
	list(c, "messages", &f.Messages, func(c *coder, key string, v value, m *Message) int {
		return recordItem(c, key, v, (*messageRecord)(m))
	})
	list(c, "acks", &f.Acks, recordItem)
	f.Patience.fields(c)
}

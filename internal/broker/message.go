package broker

import (
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// The bounds of what goes with a body.
const (
	maxKey      = 1024 // also a dedup id
	maxProducer = 128
	maxHeaders  = 256
	// maxEnvelope is the key, the headers and the attachment together.
	maxEnvelope = 128 << 10
	maxReason   = 512
	// MaxTransactionOps is how many messages and acks one transaction may have.
	MaxTransactionOps = 10_000
)

// bytes is the size of what the publisher put in.
func (m *Message) bytes() int {
	n := len(m.Body) + len(m.Key) + len(m.Attachment)
	for _, h := range m.Headers {
		n += len(h.Name) + len(h.Value)
	}
	return n
}

// Cost is what the message takes of its producer's window, and of a transaction's limit.
func (m *Message) Cost() int { return m.bytes() + MessageOverhead }

func (m *Message) check(maxBody int) *refusal.Error {
	if err := queue.CheckName(m.Destination); err != nil {
		return refusal.Invalid(err)
	}
	if m.DeadLetter != "" {
		if err := queue.CheckName(m.DeadLetter); err != nil {
			return refusal.Invalid(err)
		}
	}
	switch {
	case len(m.Body) > maxBody:
		return refusal.New(refusal.TooLarge, "the body has %d bytes, and this node takes at most %s; split it, or raise --max-message",
			len(m.Body), limits.Size(maxBody))
	case len(m.Key) > maxKey || len(m.DedupID) > maxKey:
		return refusal.New(refusal.TooLarge, "the key or the dedup id is longer than %d bytes; use a hash of it", maxKey)
	case len(m.Headers) > maxHeaders || m.bytes()-len(m.Body) > maxEnvelope:
		return refusal.New(refusal.TooLarge, "a message may have %d headers, of %s in all; move the rest into the body",
			maxHeaders, limits.Size(maxEnvelope))
	case m.Priority < 0 || m.Priority >= queue.Priorities:
		return refusal.New(refusal.BadRequest, "there is no priority %d; use 0 to %d", m.Priority, queue.Priorities-1)
	}
	return checkDurations(m.Delay, m.TTL)
}

func checkDurations(durations ...time.Duration) *refusal.Error {
	for _, d := range durations {
		if d < 0 || d > limits.MaxDuration {
			return refusal.New(refusal.BadRequest, "%s is out of range for a delay, a time to live or a wait; use 0 to %s",
				d, limits.FormatDuration(limits.MaxDuration))
		}
	}
	return nil
}

// logged is the message as it goes into the log.
func (m *Message) logged(coder *codec.Coder) fsm.Message {
	head := queue.Content{Destination: m.Destination, Topic: m.Topic, Headers: m.Headers, Attachment: m.Attachment}
	const framing = 8
	size := m.bytes()
	return fsm.Message{
		Destination:   m.Destination,
		Topic:         m.Topic,
		Key:           queue.Key(m.Key),
		DedupID:       m.DedupID,
		NonPersistent: m.NonPersistent,
		Priority:      uint8(m.Priority),
		Delay:         m.Delay,
		TTL:           m.TTL,
		DeadLetter:    m.DeadLetter,
		Size:          int64(size + fsm.StoredOverhead),
		Head:          coder.Append(make([]byte, 0, size-len(m.Body)+len(m.Destination)+framing), &head),
		Tail:          m.Body,
	}
}

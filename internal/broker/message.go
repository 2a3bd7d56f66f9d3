package broker

import (
	"cmp"
	"time"

	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// The bounds of what goes with a body.
const (
	maxProducer = 128
	// maxEnvelope is the key, the headers and the attachment together.
	maxEnvelope = 128 << 10
	maxReason   = 512
	// MaxTransactionOps is how many messages and acks one transaction may have.
	MaxTransactionOps = 10_000
)

func (s *Session) checkMessage(m *message.Message) *refusal.Error {
	maxBody := s.broker.config.MaxMessage
	if err := m.CheckTargets(); err != nil {
		return refusal.Invalid(err)
	}
	if m.DeadLetter != "" {
		if err := m.DeadLetter.Check(); err != nil {
			return refusal.Invalid(err)
		}
	}
	switch {
	case len(m.Body) > maxBody:
		return refusal.New(refusal.TooLarge, "the body has %d bytes, and this node takes at most %s; split it, or raise --max-message",
			len(m.Body), limits.Size(maxBody))
	case len(m.Key) > message.MaxKey || len(m.DedupID) > message.MaxKey:
		return refusal.New(refusal.TooLarge, "the key or the dedup id is longer than %d bytes; use a hash of it", message.MaxKey)
	case len(m.Headers) > message.MaxHeaders || m.Bytes()-len(m.Body) > maxEnvelope:
		return refusal.New(refusal.TooLarge, "a message may have %d headers, of %s in all; move the rest into the body",
			message.MaxHeaders, limits.Size(maxEnvelope))
	case m.At != 0 && (m.Delay == 0 || time.Until(time.UnixMilli(min(m.At, 1<<50))) > limits.MaxDuration):
		return refusal.New(refusal.BadRequest, "the message's time is out of range, or came without its delay; give one at most %s away",
			limits.FormatDuration(limits.MaxDuration))
	case m.Priority < 0 || m.Priority >= queue.Priorities:
		return refusal.New(refusal.BadRequest, "there is no priority %d; use 0 to %d", m.Priority, queue.Priorities-1)
	}
	if m.Unrouted {
		if refused := s.may.Need(access.Admin, m.To); refused != nil {
			return refused
		}
	}
	return cmp.Or(checkDurations(m.Delay, m.TTL), s.mayPublish(m))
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

package client

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

// Message is one delivery. The handler may keep it and its Body.
type Message struct {
	// ID stays the same through redelivery, retry queues and dead-lettering.
	ID uint64
	// Queue is the queue that it was published to, or the topic if Topic is set.
	Queue   string
	Topic   bool
	Key     string
	Headers map[string]string
	Body    []byte

	NonPersistent bool
	Priority      int
	Published     time.Time
	// Expires is zero for a message with no TTL.
	Expires time.Time
	// Attempt is 1 plus the failed attempts so far.
	Attempt int
	// Redelivered says that an earlier consumer may have started it.
	Redelivered bool
	// Origin, Reason and Failures are set in a retry or dead-letter queue: where it came
	// from, why, and after how many attempts.
	Origin   string
	Reason   string
	Failures int

	subscription *subscription
	tag          uint64
	settled      bool
}

func newMessage(s *subscription, f *wire.Deliver) *Message {
	m := &Message{
		ID: f.ID, Queue: string(f.To), Topic: f.Topic, Key: f.Key, Body: f.Body,
		NonPersistent: f.NonPersistent, Priority: f.Priority, Published: f.Published, Expires: f.Expires,
		Attempt: f.Attempt, Redelivered: f.Redelivered, Origin: string(f.Origin), Reason: f.Reason, Failures: f.Failures,
		subscription: s, tag: f.Tag,
	}
	if len(f.Headers) > 0 {
		m.Headers = make(map[string]string, len(f.Headers))
		for _, h := range f.Headers {
			m.Headers[h.Name] = h.Value
		}
	}
	return m
}

// Ack settles the message as done, without waiting. A confirmed ack is final. Acks that
// are sent together share their Confirm, whose error means that any of them may come again.
func (m *Message) Ack() *Confirm {
	return m.settle(func(s *subscription) *Confirm { return s.settle(m, outcome{verdict: wire.Done}) })
}

// AckThrough acks the message and every earlier one that its consumer holds on the same
// connection, including those whose handlers are still running.
func (m *Message) AckThrough() *Confirm {
	return m.settle(func(s *subscription) *Confirm { return s.ackThrough(m) })
}

// Nack settles the message as if its handler had returned err. With nil, the message goes
// back to its place at once and spends no attempt.
func (m *Message) Nack(err error) *Confirm {
	result := outcome{verdict: wire.Released}
	if err != nil {
		result = outcomeOf(err)
	}
	return m.settle(func(s *subscription) *Confirm { return s.settle(m, result) })
}

func (m *Message) settle(how func(*subscription) *Confirm) *Confirm {
	s := m.subscription
	if s == nil {
		return answered(refuse(refusal.BadRequest, "the message did not come from Consume, so there is nothing to settle"))
	}
	s.link.client.mu.Lock()
	defer s.link.client.mu.Unlock()
	defer s.consumer.proceed()
	return how(s)
}

// Snooze, returned by a handler, brings the message back after d and spends no attempt.
func Snooze(d time.Duration) error {
	return &choice{verdict: wire.Postponed, delay: d, error: fmt.Errorf("snoozed for %v", d)}
}

// SnoozeKey, returned by a handler, puts the message back in its place and pauses its whole
// key for d, for every consumer. It spends no attempt.
func SnoozeKey(d time.Duration) error {
	return &choice{verdict: wire.KeyPostponed, delay: d, error: fmt.Errorf("its key is snoozed for %v", d)}
}

// Hopeless, returned by a handler, dead-letters the message now with err as the reason.
func Hopeless(err error) error {
	if err == nil {
		err = errors.New("hopeless")
	}
	return &choice{verdict: wire.Hopeless, error: err}
}

// choice is an error that picks a verdict. It may be wrapped.
type choice struct {
	error
	verdict wire.Verdict
	delay   time.Duration
}

func (c *choice) Unwrap() error { return c.error }

// maxReason bounds the text of an error that is kept with a message.
const maxReason = 1024

// outcome is a handler's result as the node is told it.
type outcome struct {
	verdict wire.Verdict
	delay   time.Duration
	reason  string
}

func (o outcome) failed() bool { return o.verdict == wire.Failed || o.verdict == wire.Hopeless }

func outcomeOf(err error) outcome {
	if err == nil {
		return outcome{verdict: wire.Done}
	}
	reason := err.Error()
	result := outcome{verdict: wire.Failed, reason: strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")}
	if chosen, ok := errors.AsType[*choice](err); ok {
		result.verdict, result.delay = chosen.verdict, chosen.delay
	}
	return result
}

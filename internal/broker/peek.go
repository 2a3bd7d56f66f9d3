package broker

import (
	"bytes"
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/queue"
)

// A peek is for a person to read, so it is cut short.
const (
	maxPeek     = 1000
	maxPeekBody = 64 << 10
	peekBytes   = 2 << 20
)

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
	// Attempts counts those that failed, here or, for a dead letter, in its Origin.
	Attempts int    `json:"attempts"`
	Origin   string `json:"origin,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// Peek returns a queue's first messages: the ready ones key by key, then delayed and unacked.
func (c *Caller) Peek(ctx context.Context, name string, limit int) ([]PeekedMessage, error) {
	peeked := []PeekedMessage{}
	err := c.read(ctx, func(m *fsm.Machine, p *permissions) error {
		if refused := p.needToRead(m, name); refused != nil {
			return refused
		}
		q := m.Queue(name)
		if q == nil {
			return fsm.NoQueue(name)
		}
		messages, err := m.Messages(q)
		if err != nil {
			return err
		}
		room := int64(peekBytes)
		for held := range messages {
			if len(peeked) >= min(limit, maxPeek) || room < 0 {
				break
			}
			if d := c.broker.describeHeld(&held); d != nil {
				peeked = append(peeked, peek(d, held))
				room -= held.Ref.Size - int64(max(len(d.Body)-maxPeekBody, 0))
			}
		}
		return nil
	})
	return peeked, err
}

func peek(d *Delivery, held queue.Held) PeekedMessage {
	p := PeekedMessage{
		ID: d.ID, State: held.State, Key: d.Key, Size: len(d.Body),
		Priority: d.Priority, NonPersistent: d.NonPersistent, Published: d.Published, Expires: d.Expires,
		Attempts: max(d.Attempt-1, d.Failures), Origin: d.Origin, Reason: d.Reason,
	}
	if held.Due != 0 {
		p.Due = time.Unix(0, held.Due)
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

package admin

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/queue"
)

// A peek is for a person to read, so it is cut short.
const (
	maxPeek     = 1000
	maxPeekBody = 64 << 10
	peekBytes   = 2 << 20
)

// stepsPerLook bounds what a peek does in one hold of the replica's lock.
const stepsPerLook = 64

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

// Peek returns a queue's first messages: the ready ones key by key, then delayed and unacked, and then
// those that a topic has yet to put there.
func (c Queues) Peek(ctx context.Context, name string, limit int) ([]PeekedMessage, error) {
	queueName := destination.Name(name)
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error { return p.NeedToRead(state, queueName).OrNil() })
	if err != nil {
		return []PeekedMessage{}, err
	}
	peeked, missing, err := c.peek(queueName, min(limit, maxPeek))
	if err != nil || len(missing) == 0 {
		return peeked, err
	}
	// A content may have been acked just before it was read. Then its message is not met again.
	peeked, again, err := c.peek(queueName, min(limit, maxPeek))
	for _, id := range again {
		if slices.Contains(missing, id) {
			c.replica.ReportUnreadable(id)
		}
	}
	return peeked, err
}

// peek also lists the messages that had no content.
func (c Queues) peek(name destination.Name, limit int) (peeked []PeekedMessage, missing []uint64, err error) {
	peeked = []PeekedMessage{}
	seen, room := sightings{}, int64(peekBytes)
	arriving, err := c.locateArriving(name, limit) // first, or one that arrives meanwhile would be met nowhere
	for walk := queue.NewWalk(); err == nil && (!walk.Done() || len(arriving) > 0) && len(peeked) < limit && room >= 0; {
		var located []fsm.Located
		if walk.Done() {
			located, arriving = slices.DeleteFunc(arriving, func(l fsm.Located) bool {
				return slices.ContainsFunc(peeked, func(p PeekedMessage) bool { return p.ID == l.Ref.ID })
			}), nil
		} else if located, err = c.locate(name, walk); err != nil {
			break
		}
		located = slices.DeleteFunc(located, seen.repeats)
		// One at a time, as any may be the one that uses up the room.
		for i := 0; err == nil && i < len(located) && len(peeked) < limit && room >= 0; i++ {
			held := &located[i].Held
			err = c.replica.Load(located[i:i+1], func(_ int, d *message.Delivery) {
				if d == nil {
					missing = append(missing, held.Ref.ID)
					return
				}
				peeked = append(peeked, describeMessage(d, held))
				room -= held.Ref.Size.Int64() - int64(max(len(d.Body)-maxPeekBody, 0))
			})
		}
	}
	return peeked, missing, err
}

// sightings keeps a message from being shown twice, when it was leased or put off between two steps.
type sightings map[sighting]queue.State

// sighting tells apart the copies of a topic's message, which share its id and may meet in one queue.
type sighting struct {
	id, place uint64
	origin    destination.Name
}

func (seen sightings) repeats(l fsm.Located) bool {
	s := sighting{id: l.Ref.ID, place: l.Ref.Place}
	if l.Ref.Note != nil {
		s.origin = l.Ref.Note.Origin
	}
	if seen[s] == "" {
		seen[s] = l.State
	}
	return seen[s] != l.State
}

// locate takes a few steps of a walk.
func (c Queues) locate(name destination.Name, walk *queue.Walk) (located []fsm.Located, err error) {
	err = c.replica.Read(func(state fsm.View) error {
		q, exists := state.Queue(name)
		if !exists {
			return fsm.NoQueue(name)
		}
		for steps := 0; steps < stepsPerLook && len(located) < stepsPerLook && !walk.Done() && !q.Missed(); steps++ {
			for _, held := range walk.Step(q) {
				located = append(located, state.Locate(held))
			}
		}
		return nil
	})
	return located, err
}

func (c Queues) locateArriving(name destination.Name, limit int) (located []fsm.Located, err error) {
	err = c.replica.Read(func(state fsm.View) error {
		located = nil
		for _, held := range state.Arriving(name, limit) {
			located = append(located, state.Locate(held))
		}
		return nil
	})
	return located, err
}

func describeMessage(d *message.Delivery, held *queue.Held) PeekedMessage {
	p := PeekedMessage{
		ID: d.ID, State: held.State, Key: d.Key, Size: len(d.Body),
		Priority: d.Priority, NonPersistent: d.NonPersistent, Published: d.Published, Expires: d.Expires,
		Attempts: max(d.Attempt-1, d.Failures), Origin: string(d.Origin), Reason: d.Reason,
	}
	if !held.Due.IsZero() {
		p.Due = time.Unix(0, held.Due.Nanos())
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

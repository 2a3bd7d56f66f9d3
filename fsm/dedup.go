package fsm

import (
	"time"

	"github.com/sluicemq/sluice/internal/codec"
)

// dedupID is a destination's name and a publisher's id for a message.
type dedupID CounterID

// dedup remembers a message until its window ends.
type dedup struct {
	message uint64
	until   int64
}

func (d *dedup) Code(c *codec.Coder) {
	codec.Int(c, &d.message)
	codec.Int(c, &d.until)
}

func (msg *Message) dedupID() dedupID {
	if msg.Topic {
		// No queue's name starts like this, so a topic and a queue never share ids.
		return dedupID{Name: "@" + msg.Destination, Key: msg.DedupID}
	}
	return dedupID{Name: msg.Destination, Key: msg.DedupID}
}

// duplicate returns the id of the message that msg repeats, or 0.
func (m *Machine) duplicate(msg *Message) uint64 {
	if msg.DedupID == "" {
		return 0
	}
	if d := m.dedups.Peek(msg.dedupID()); d != nil && d.until > m.env.Now {
		return d.message
	}
	return 0
}

func (m *Machine) remember(msg *Message, id uint64, window time.Duration) {
	if msg.DedupID == "" {
		return
	}
	until := m.env.Now + int64(window)
	m.dedups.Put(msg.dedupID(), &dedup{message: id, until: until})
	m.schedule(until, chore{kind: expireDedup, id: CounterID(msg.dedupID())})
}

func (m *Machine) expireDedup(id dedupID) {
	if d := m.dedups.Edit(id); d != nil && d.until <= m.env.Now {
		m.dedups.Delete(id)
	}
}

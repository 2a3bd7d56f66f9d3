package fsm

import (
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// dedupID is a destination's name and a publisher's id for a message.
type dedupID account.CounterID

func appendDedupID(buf []byte, id dedupID) []byte { return store.AppendPair(buf, id.Name, id.Key) }

func (m *Message) dedupID() dedupID {
	name := m.To
	if m.Topic {
		name = destination.Subscription("", name) // which no queue is named, so the two never share ids
	}
	return dedupID{Name: string(name), Key: m.DedupID}
}

// dedup remembers a message until its dedup_window ends.
type dedup struct {
	message uint64
	until   sat.Time
	expiry  account.Expiry
}

func (d *dedup) Code(c *codec.Coder) {
	codec.Int(c, &d.message)
	d.until.Code(c)
	codec.AddedRecord(c, codec.Stepwise, &d.expiry)
}

// weighDedup counts its chore too, which has the key again.
func weighDedup(keyBytes int, _ *dedup) int { return 2*(queue.RecordWeight+keyBytes) + 32 }

// duplicate returns the id of the message that msg repeats, or 0.
func (ms *messages) duplicate(msg *Message) uint64 {
	if msg.DedupID == "" {
		return 0
	}
	if d := ms.dedups.Peek(msg.dedupID()); d != nil && d.until.After(ms.root.now()) {
		return d.message
	}
	return 0
}

// remember takes note of the dedup id of the message that is about to get the next id.
func (ms *messages) remember(msg *Message, duration time.Duration) {
	if msg.DedupID == "" {
		return
	}
	id, d := msg.dedupID(), &dedup{message: ms.bodies.NextID(), until: ms.root.now().Add(duration)}
	if lapsed := ms.dedups.Edit(id); lapsed != nil {
		d.expiry = lapsed.expiry
	}
	ms.dedups.Put(id, d)
	ms.chores.move(&d.expiry, d.until, &chore{kind: expireDedup, id: account.CounterID(id)}, ms.root.level)
}

// expireDedup need not read the record if the chore has an order, for it would have been cancelled. Ids fall due
// in no order of their keys, so each read would be a block from the disk.
func (ms *messages) expireDedup(id dedupID, order uint64) {
	if order != 0 {
		ms.dedups.Discard(id, new(dedup))
	} else if d := ms.dedups.Edit(id); d != nil && d.expiry.Order == 0 && !d.until.After(ms.root.now()) {
		ms.dedups.Delete(id)
	}
}

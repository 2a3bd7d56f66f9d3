package fsm

import (
	"strconv"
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
	id := msg.dedupID()
	d := ms.dedups.Peek(id)
	if d == nil || !d.until.After(ms.root.now()) || ms.purged(id.Name, d.message) {
		return 0
	}
	return d.message
}

// A purged message is no original to repeat. Its dedup id is not known by then, so a record among the ids says
// instead that its queue was purged up to some message, or that it was by itself. No dedup id or name is empty.

func purgeOfQueue(name string) dedupID { return dedupID{Name: name} }

func purgeOfMessage(id uint64) dedupID { return dedupID{Key: strconv.FormatUint(id, 36)} }

func (ms *messages) purged(queue string, id uint64) bool {
	if ms.root.level < codec.Stepwise {
		return false
	}
	whole := ms.dedups.Peek(purgeOfQueue(queue))
	return whole != nil && id < whole.message || ms.dedups.Peek(purgeOfMessage(id)) != nil
}

// noteQueuePurged also goes by the queue's present window, for the dedup ids from below the level Stepwise.
func (ms *messages) noteQueuePurged(q *queue.Queue) {
	ms.notePurge(purgeOfQueue(string(q.Name)), ms.root.now().Add(max(ms.root.longestWindow, q.Policy().DedupWindow)))
}

// noteMessagePurged cannot go by any policy, as the message may have moved, or its window have changed.
func (ms *messages) noteMessagePurged(ref *queue.Ref) {
	if ref.Is(queue.Deduplicated) {
		ms.notePurge(purgeOfMessage(ref.ID), ref.Published.Add(ms.root.longestWindow))
	}
}

// notePurge keeps such a record for as long as a dedup id of its messages may last.
func (ms *messages) notePurge(id dedupID, until sat.Time) {
	if ms.root.level >= codec.Stepwise && until.After(ms.root.now()) && ms.hasDedups() {
		ms.putDedup(id, until)
	}
}

func (ms *messages) hasDedups() bool {
	return ms.root.usage.MetadataMeter(account.DedupMetadata).Exceeds(0)
}

// remember takes note of the dedup id of the message that is about to get the next id.
func (ms *messages) remember(msg *Message, window time.Duration) {
	if msg.DedupID == "" {
		return
	}
	if ms.root.level >= codec.Stepwise && (window > ms.root.longestWindow || !ms.hasDedups()) {
		ms.root.longestWindow = window
	}
	ms.putDedup(msg.dedupID(), ms.root.now().Add(window))
}

func (ms *messages) putDedup(id dedupID, until sat.Time) {
	d := &dedup{message: ms.bodies.NextID(), until: until}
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

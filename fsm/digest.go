package fsm

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/sluicemq/sluice/queue"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// digest collects what one entry does: its answers and deliveries, the size of each queue that it
// touches, the accounts, and the small records that it changes. The order of messages is left out,
// as encoding it would double the cost of an entry. A difference there shows at the next delivery.
//
// Replicas of different builds compare digests, so any change here, or to the encoding of what is
// summed, must begin at a level.
type digest struct {
	fields []byte
	sum    uint32
}

func (d *digest) add(numbers ...uint64) {
	for _, number := range numbers {
		d.fields = binary.LittleEndian.AppendUint64(d.fields, number)
	}
}

func (d *digest) addQueue(q *queue.Queue) {
	d.fields = append(d.fields, q.Name...)
	d.add(uint64(q.Ready()), uint64(q.Delayed()), uint64(q.Unacked()), uint64(q.Bytes().Int64()), bit(q.Paused))
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// sealDigest ends an entry.
func (m *Machine) sealDigest() {
	d := &m.digest
	for i := range m.effects.Answers {
		a := &m.effects.Answers[i]
		d.add(a.To.Ticket, a.ID, bit(a.Duplicate)<<2|bit(a.Blocked)<<1|bit(a.Grant != nil), uint64(a.Moved))
		if a.Refusal != nil { // its wording may differ between builds
			d.fields = append(d.fields, a.Refusal.Code...)
		}
	}
	for i := range m.effects.Deliveries {
		delivery := &m.effects.Deliveries[i]
		d.add(delivery.Consumer.Owner, delivery.Consumer.Number, delivery.Tag, delivery.Ref.ID, uint64(delivery.Ref.Failures))
	}
	store, temp := m.root.usage.Used()
	d.add(m.root.nextMessage, m.root.lastID, uint64(store), uint64(temp), uint64(m.NextDue()))
	if m.env.Stepwise() {
		d.add(uint64(m.accounts.View().Metadata().Used), uint64(m.jobs.stored.Len()))
	}
	d.fields = append(d.fields, m.root.Ledger...)
	d.sum = crc32.Update(m.store.SumChanges(), castagnoli, d.fields)
	d.fields = d.fields[:0]
}

// Digest is a checksum of what the last entry did. Sound replicas agree on it.
func (m *Machine) Digest() uint32 { return m.digest.sum }

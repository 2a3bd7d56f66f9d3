package store

import (
	"encoding/binary"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluicemq/sluice/internal/codec"
)

const (
	// minRangeDelete is the shortest run of ids worth a range deletion, which frees whole
	// files at once but slows reads while it is in memory.
	minRangeDelete = 64
	// deleteWeight makes a drain write back often enough for its space to come free.
	deleteWeight = 128
)

// Bodies holds message contents under ids that count up, so they lie on disk in the order
// they arrived.
type Bodies struct {
	store *Store
	// fresh[i] has the id firstFresh+i. All before fresh[oldest] are deleted.
	firstFresh uint64
	fresh      []body
	oldest     int
	deleted    []uint64
	// scratch is not the store's, which readers use during a write-back.
	scratch []byte
}

// keyed leads a stored content that has its message's key before it, where the version would be.
const keyed = 0x80

// body is a content that has not been written back. Its size outlasts its deletion.
type body struct {
	content []byte
	key     string
	size    int
	level   codec.Level
}

// NewBodies returns the bodies, of which the next to be added gets the id next.
func NewBodies(s *Store, next uint64) *Bodies {
	b := &Bodies{store: s, firstFresh: next}
	s.bodies = b
	return b
}

// NextID is the id that Add will give next.
func (b *Bodies) NextID() uint64 { return b.firstFresh + uint64(len(b.fresh)) }

// Add keeps content, without copying it, and returns its id. Nil only uses up an id. The
// caller has counted it, with Retain. The key is what leads from an id to its lane.
func (b *Bodies) Add(level codec.Level, key string, content []byte) uint64 {
	b.fresh = append(b.fresh, body{content, key, len(content), level})
	return b.NextID() - 1
}

// Delete removes a content.
func (b *Bodies) Delete(id uint64) {
	if id >= b.firstFresh {
		b.fresh[id-b.firstFresh].content = nil
		// A content pins the whole log entry that it came in. Only those older than every
		// live one are sure to be garbage, and so no reason to write back.
		for ; b.oldest < len(b.fresh) && b.fresh[b.oldest].content == nil; b.oldest++ {
			b.store.weight -= b.fresh[b.oldest].size
		}
		return
	}
	b.deleted = append(b.deleted, id)
	b.store.weight += deleteWeight
}

func (b *Bodies) key(id uint64) []byte {
	b.scratch = appendBodyKey(b.scratch[:0], id)
	return b.scratch
}

func appendBodyKey(buf []byte, id uint64) []byte {
	return binary.BigEndian.AppendUint64(append(buf, byte(bodyPrefix)), id)
}

func (b *Bodies) addTo(batch *pebble.Batch) {
	b.writeDeletions(batch)
	var head []byte
	for i, fresh := range b.fresh {
		content := fresh.content
		if content == nil {
			continue
		}
		key := b.key(b.firstFresh + uint64(i))
		if head = head[:0]; fresh.key != "" {
			head = append(binary.AppendUvarint(append(head, keyed), uint64(len(fresh.key))), fresh.key...)
		}
		head = append(head, fresh.level.Version())
		op := batch.SetDeferred(len(key), len(head)+len(content))
		copy(op.Key, key)
		copy(op.Value[copy(op.Value, head):], content)
		b.store.disk.check(op.Finish())
	}
}

func (b *Bodies) written() {
	b.firstFresh, b.deleted = b.NextID(), nil
	clear(b.fresh)
	b.fresh, b.oldest = b.fresh[:0], 0
}

// pendingBytes is the room that the fresh bodies will take in a batch.
func (b *Bodies) pendingBytes() (n int) {
	const framing = 24
	for _, fresh := range b.fresh[b.oldest:] {
		if fresh.content != nil {
			n += fresh.size + len(fresh.key) + framing
		}
	}
	return n
}

func (b *Bodies) writeDeletions(batch *pebble.Batch) {
	slices.Sort(b.deleted)
	for ids := b.deleted; len(ids) > 0; {
		run := 1
		for run < len(ids) && ids[run] == ids[0]+uint64(run) {
			run++
		}
		if run >= minRangeDelete {
			b.store.disk.check(batch.DeleteRange(b.key(ids[0]), appendBodyKey(nil, ids[run-1]+1), nil))
		} else {
			for _, id := range ids[:run] {
				b.store.disk.check(batch.Delete(b.key(id), nil))
			}
		}
		b.store.disk.lastDeleted.Store(ids[run-1])
		ids = ids[run:]
	}
}

// SkipTo makes next the least id that Add gives. Everything must have been written back.
func (b *Bodies) SkipTo(next uint64) { b.firstFresh = max(b.firstFresh, next) }

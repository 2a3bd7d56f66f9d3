package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// bodyPrefix sorts after every table's prefix; see splitFiles.
	bodyPrefix Prefix = 0xF0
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
	// During a run, reads share one iterator, which the first of them opens.
	running bool
	iter    *pebble.Iterator
}

// body is a content that has not been written back. Its size outlasts its deletion.
type body struct {
	content []byte
	size    int
}

// NewBodies returns the bodies, of which the next to be added gets the id next.
func NewBodies(s *Store, next uint64) *Bodies {
	b := &Bodies{store: s, firstFresh: next}
	s.parts, s.bodies = append(s.parts, b), b
	return b
}

// NextID is the id that Add will give next.
func (b *Bodies) NextID() uint64 { return b.firstFresh + uint64(len(b.fresh)) }

// Add keeps content, without copying it, and returns its id. Nil only uses up an id. The
// caller has counted it, with Retain.
func (b *Bodies) Add(content []byte) uint64 {
	b.fresh = append(b.fresh, body{content, len(content)})
	return b.NextID() - 1
}

// Get returns a content that must not be altered, or nil if it has been deleted or lies in a
// damaged block. Apply must not call it, since replicas may differ in that. A deleted one may
// linger until the next write-back.
func (b *Bodies) Get(id uint64) []byte {
	if id >= b.firstFresh {
		return b.fresh[id-b.firstFresh].content
	}
	read := b.fetch
	if b.running {
		read = b.stepTo
	}
	content, err := read(b.key(id))
	if !pebble.IsCorruptionError(err) { // which Alarms.Damaged has heard of
		b.store.disk.check(err)
	}
	return content
}

func (b *Bodies) fetch(key []byte) ([]byte, error) {
	value, closer, err := b.store.disk.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return bytes.Clone(b.store.unwrap(value)), closer.Close()
}

func (b *Bodies) stepTo(key []byte) (content []byte, err error) {
	if b.iter == nil {
		if b.iter, err = b.store.disk.db.NewIter(&pebble.IterOptions{LowerBound: []byte{byte(bodyPrefix)}}); err != nil {
			return nil, err
		}
	}
	if b.iter.SeekGE(key) && bytes.Equal(b.iter.Key(), key) {
		content = bytes.Clone(b.store.unwrap(b.iter.Value()))
	}
	if err = b.iter.Error(); err != nil {
		_ = b.iter.Close() // it repeats the error
		b.iter = nil
	}
	return content, err
}

// BeginRun makes reads of rising ids cheap, as each then steps on from the last instead of
// searching afresh. EndRun must follow before anything changes.
func (b *Bodies) BeginRun() { b.running = true }

// EndRun lets go of the files that the run was reading.
func (b *Bodies) EndRun() {
	if b.iter != nil {
		b.store.disk.check(b.iter.Close())
	}
	b.running, b.iter = false, nil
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
	b.store.key = appendBodyKey(b.store.key[:0], id)
	return b.store.key
}

func appendBodyKey(buf []byte, id uint64) []byte {
	return binary.BigEndian.AppendUint64(append(buf, byte(bodyPrefix)), id)
}

func (b *Bodies) writeBack(batch *pebble.Batch) {
	b.writeDeletions(batch)
	for i, fresh := range b.fresh {
		content := fresh.content
		if content == nil {
			continue
		}
		key := b.key(b.firstFresh + uint64(i))
		op := batch.SetDeferred(len(key), 1+len(content))
		copy(op.Key, key)
		op.Value[0] = recordVersion
		copy(op.Value[1:], content)
		b.store.disk.check(op.Finish())
	}
	b.firstFresh = b.NextID()
	clear(b.fresh)
	b.fresh, b.oldest = b.fresh[:0], 0
}

// pendingBytes is the room that the fresh bodies will take in a batch.
func (b *Bodies) pendingBytes() (n int) {
	const framing = 24
	for _, fresh := range b.fresh[b.oldest:] {
		if fresh.content != nil {
			n += fresh.size + framing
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
	b.deleted = nil
}

// SkipTo makes next the least id that Add gives. Everything must have been written back.
func (b *Bodies) SkipTo(next uint64) { b.firstFresh = max(b.firstFresh, next) }

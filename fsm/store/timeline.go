package store

import (
	"cmp"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
	"github.com/google/btree"

	"github.com/sluicemq/sluice/internal/codec"
)

// readAhead is how many timers of one line are read from disk at a time.
const readAhead = 128

// Timeline holds timers by line and then by the time they fall due. Timers are only ever
// added and taken from the front, so a line may be far longer than memory.
type Timeline[V any, P codec.Pointer[V]] struct {
	store  *Store
	prefix Prefix
	// cached holds the timers added since the last write-back, and each line's read-ahead.
	cached *btree.BTreeG[timer[V]]
	reads  map[uint64]*lineRead
	popped []timerKey
}

type timerKey struct {
	line  uint64
	due   int64
	order uint64
}

type timer[V any] struct {
	timerKey
	value  *V
	stored bool
}

// lineRead is how far a line has been read from disk.
type lineRead struct {
	next   timerKey
	cached int
	done   bool
}

// NewTimeline returns the timeline stored under prefix.
func NewTimeline[V any, P codec.Pointer[V]](s *Store, prefix Prefix) *Timeline[V, P] {
	less := func(a, b timer[V]) bool {
		return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.due, b.due), cmp.Compare(a.order, b.order)) < 0
	}
	t := &Timeline[V, P]{store: s, prefix: prefix, cached: btree.NewG(16, less), reads: map[uint64]*lineRead{}}
	s.parts = append(s.parts, t)
	return t
}

// Push adds a timer. Order is unique in its line and settles ties.
func (t *Timeline[V, P]) Push(line uint64, due int64, order uint64, v *V) {
	t.cached.ReplaceOrInsert(timer[V]{timerKey: timerKey{line, due, order}, value: v})
	t.store.weight += rowWeight
}

// Pop takes the first timer of a line that has one, and says when the next is due, or 0.
// No timer is due before from; knowing that spares Pebble a walk over deleted ones.
func (t *Timeline[V, P]) Pop(line uint64, from int64) (v *V, next int64) {
	first := t.first(line, from)
	t.cached.Delete(first)
	if first.stored {
		t.reads[line].cached--
		t.popped = append(t.popped, first.timerKey)
	}
	return first.value, t.first(line, from).due
}

// Scan visits a line's timers in order, as of the last write-back.
func (t *Timeline[V, P]) Scan(line uint64, from int64, visit func(due int64, v *V) bool) {
	t.scan(timerKey{line: line, due: from}, func(found timer[V]) bool { return visit(found.due, found.value) })
}

func (t *Timeline[V, P]) first(line uint64, from int64) (first timer[V]) {
	read := t.reads[line]
	if read == nil {
		read = &lineRead{next: timerKey{line: line, due: from}}
		t.reads[line] = read
	}
	if read.cached == 0 && !read.done {
		t.scan(read.next, func(found timer[V]) bool {
			t.cached.ReplaceOrInsert(found)
			read.next = timerKey{line, found.due, found.order + 1}
			read.cached++
			return read.cached < readAhead
		})
		read.done = read.cached < readAhead
		t.store.weight += read.cached * rowWeight
	}
	t.cached.AscendGreaterOrEqual(timer[V]{timerKey: timerKey{line: line}}, func(found timer[V]) bool {
		if found.line == line {
			first = found
		}
		return false
	})
	return first
}

func (t *Timeline[V, P]) scan(from timerKey, visit func(timer[V]) bool) {
	t.store.scan(t.encode(nil, from), t.encode(nil, timerKey{line: from.line + 1}), func(key, value []byte) bool {
		found := timer[V]{value: new(V), stored: true}
		found.timerKey = timerKey{from.line, int64(binary.BigEndian.Uint64(key[9:])), binary.BigEndian.Uint64(key[17:])}
		t.store.decode(value, P(found.value))
		return visit(found)
	})
}

func (t *Timeline[V, P]) encode(buf []byte, key timerKey) []byte {
	buf = binary.BigEndian.AppendUint64(append(buf, byte(t.prefix)), key.line)
	buf = binary.BigEndian.AppendUint64(buf, uint64(key.due))
	return binary.BigEndian.AppendUint64(buf, key.order)
}

func (t *Timeline[V, P]) writeBack(batch *pebble.Batch) {
	var key []byte
	for _, popped := range t.popped {
		key = t.encode(key[:0], popped)
		t.store.disk.check(batch.Delete(key, nil))
	}
	t.cached.Ascend(func(cached timer[V]) bool {
		if !cached.stored {
			key = t.encode(key[:0], cached.timerKey)
			t.store.set(batch, key, P(cached.value))
		}
		return true
	})
	t.popped = nil
	t.cached.Clear(false)
	clear(t.reads)
}

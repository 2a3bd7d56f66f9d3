package store

import (
	"iter"

	"github.com/cockroachdb/pebble/v2"
	"github.com/google/btree"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// rowWeight is a cached row's share of memory, apart from its own bytes.
const rowWeight = 256

// Table holds records of one kind by key. A value may be changed in place only if it came
// from Edit or was given to Put, in the same entry.
type Table[K comparable, V any, P codec.Pointer[V]] struct {
	store     *Store
	prefix    Prefix
	appendKey func([]byte, K) []byte
	resident  bool
	rows      map[K]*row[K, V]
	dirty     []*row[K, V]
	// changed is kept only in a summed table.
	summed  bool
	changed []*row[K, V]
	// meter is nil unless the table is metered, and order unless it is ordered.
	meter     *sat.Size
	weigh     Weigh[V]
	unweighed []*row[K, V]
	order     *btree.BTreeG[K]
}

type row[K comparable, V any] struct {
	key     K
	value   *V // nil: known to be absent
	stored  bool
	dirty   bool
	changed bool
	// charged is what the meter holds for it.
	charged   int
	unweighed bool
}

// Paged returns a table whose records are read from disk as they are needed.
func Paged[K comparable, V any, P codec.Pointer[V]](s *Store, prefix Prefix, appendKey func([]byte, K) []byte) *Table[K, V, P] {
	t := &Table[K, V, P]{store: s, prefix: prefix, appendKey: appendKey, rows: map[K]*row[K, V]{}}
	s.parts = append(s.parts, t)
	return t
}

// Resident returns a table whose records are all read now and stay in memory.
func Resident[K comparable, V any, P codec.Pointer[V]](s *Store, prefix Prefix, appendKey func([]byte, K) []byte, keyOf func(*V) K) *Table[K, V, P] {
	t := Paged[K, V, P](s, prefix, appendKey)
	t.resident = true
	s.scanAll(prefix, func(_, value []byte) {
		v := new(V)
		s.decode(value, P(v))
		t.rows[keyOf(v)] = &row[K, V]{key: keyOf(v), value: v, stored: true}
	})
	return t
}

// Peek returns the record, or nil, for reading only. It adds nothing to memory.
func (t *Table[K, V, P]) Peek(key K) *V {
	if r := t.rows[key]; r != nil {
		return r.value
	}
	v, _ := t.read(key)
	return v
}

// Edit returns the record, or nil, to be changed in place.
func (t *Table[K, V, P]) Edit(key K) *V {
	if t.resident && t.Peek(key) == nil { // a deleted row lingers until the write-back, and must not be summed
		return nil
	}
	return t.touch(key).value
}

// Put adds or replaces a record.
func (t *Table[K, V, P]) Put(key K, v *V) {
	r := t.touch(key)
	if r.value = v; v != nil && t.meter != nil && !t.resident {
		t.charge(r) // or all the new keys of one entry would be let into the same room
	}
	switch {
	case t.order == nil:
	case v == nil:
		t.order.Delete(key)
	default:
		t.order.ReplaceOrInsert(key)
	}
}

// Insert is Put for a key that was never used, which saves looking for it on disk.
func (t *Table[K, V, P]) Insert(key K, v *V) {
	t.rows[key] = &row[K, V]{key: key}
	t.Put(key, v)
}

// Delete removes a record, if there is one.
func (t *Table[K, V, P]) Delete(key K) { t.Put(key, nil) }

// Discard is Delete for a record that is there and weighs what like does, which saves reading it.
func (t *Table[K, V, P]) Discard(key K, like *V) {
	if t.rows[key] == nil {
		r := &row[K, V]{key: key, value: like, stored: true}
		t.rows[key], r.charged = r, t.weightOf(r)
		t.store.weight += r.charged
	}
	t.Delete(key)
}

// All yields a resident table's records in no set order, so it must not reach Apply.
func (t *Table[K, V, P]) All() iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for _, r := range t.rows {
			if r.value != nil && !yield(r.value) {
				return
			}
		}
	}
}

func (t *Table[K, V, P]) touch(key K) *row[K, V] {
	t.store.touches++
	r := t.rows[key]
	if r == nil {
		v, size := t.read(key)
		r = &row[K, V]{key: key, value: v, stored: v != nil}
		t.rows[key], r.charged = r, t.weightOf(r)
		t.store.weight += 3 * size // decoded records are about this much larger
	}
	if t.summed && !r.changed {
		r.changed = true
		t.changed = append(t.changed, r)
	}
	if t.meter != nil && !r.unweighed {
		r.unweighed = true
		t.unweighed = append(t.unweighed, r)
	}
	if !r.dirty {
		r.dirty = true
		t.dirty = append(t.dirty, r)
		t.store.weight += rowWeight
	}
	return r
}

func (t *Table[K, V, P]) read(key K) (v *V, size int) {
	if !t.resident {
		t.store.get(t.encode(key), func(value []byte) {
			v, size = new(V), len(t.store.key)+len(value)
			t.store.decode(value, P(v))
		})
	}
	return v, size
}

func (t *Table[K, V, P]) encode(key K) []byte {
	t.store.key = t.appendKey(append(t.store.key[:0], byte(t.prefix)), key)
	return t.store.key
}

func (t *Table[K, V, P]) addTo(batch *pebble.Batch) {
	for _, r := range t.dirty {
		switch {
		case r.value != nil:
			t.store.set(batch, t.encode(r.key), P(r.value))
		case r.stored:
			t.store.disk.check(batch.Delete(t.encode(r.key), nil))
		}
	}
}

func (t *Table[K, V, P]) written() {
	for _, r := range t.dirty {
		r.stored, r.dirty = r.value != nil, false
		if r.value == nil || !t.resident {
			delete(t.rows, r.key)
		}
	}
	t.dirty = nil
}

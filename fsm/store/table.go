package store

import (
	"bytes"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluicemq/sluice/internal/codec"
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
}

type row[K comparable, V any] struct {
	key     K
	value   *V // nil: known to be absent
	stored  bool
	dirty   bool
	changed bool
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
	s.disk.scan([]byte{byte(prefix)}, []byte{byte(prefix) + 1}, func(_, value []byte) bool {
		v := new(V)
		s.decode(value, P(v))
		t.rows[keyOf(v)] = &row[K, V]{key: keyOf(v), value: v, stored: true}
		return true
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
	if t.resident && t.rows[key] == nil {
		return nil
	}
	return t.touch(key).value
}

// Put adds or replaces a record.
func (t *Table[K, V, P]) Put(key K, v *V) { t.touch(key).value = v }

// Insert is Put for a key that was never used, which saves looking for it on disk.
func (t *Table[K, V, P]) Insert(key K, v *V) {
	t.rows[key] = &row[K, V]{key: key}
	t.Put(key, v)
}

// Delete removes a record, if there is one.
func (t *Table[K, V, P]) Delete(key K) { t.Put(key, nil) }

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

// Sorted returns all the records of a resident table, in key order.
func (t *Table[K, V, P]) Sorted() []*V { return t.Select(func(*V) bool { return true }) }

// Select returns the records of a resident table that keep accepts, in key order.
func (t *Table[K, V, P]) Select(keep func(*V) bool) []*V {
	type keyed struct {
		key   []byte
		value *V
	}
	var kept []keyed
	for key, r := range t.rows {
		if r.value != nil && keep(r.value) {
			kept = append(kept, keyed{t.appendKey(nil, key), r.value})
		}
	}
	slices.SortFunc(kept, func(a, b keyed) int { return bytes.Compare(a.key, b.key) })
	values := make([]*V, len(kept))
	for i, k := range kept {
		values[i] = k.value
	}
	return values
}

// Keys returns the first encoded keys from one up to another, up to limit of them. It may list
// some that have been deleted.
func (t *Table[K, V, P]) Keys(from, to K, limit int) (keys []string) {
	low, high := bytes.Clone(t.encode(from)), bytes.Clone(t.encode(to))
	for _, key := range t.store.keys(low, high, limit) {
		keys = append(keys, key[1:])
	}
	for _, r := range t.dirty {
		if r.value == nil || r.stored {
			continue
		}
		if key := t.encode(r.key); bytes.Compare(low, key) <= 0 && bytes.Compare(key, high) < 0 {
			keys = append(keys, string(key[1:]))
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys) // during a write-back, a key may be in both
	return keys[:min(len(keys), limit)]
}

func (t *Table[K, V, P]) touch(key K) *row[K, V] {
	r := t.rows[key]
	if r == nil {
		v, size := t.read(key)
		r = &row[K, V]{key: key, value: v, stored: v != nil}
		t.rows[key] = r
		t.store.weight += 3 * size // decoded records are about this much larger
	}
	if t.summed && !r.changed {
		r.changed = true
		t.changed = append(t.changed, r)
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
			v, size = new(V), len(value)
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

package store

import (
	"bytes"
	"slices"

	"github.com/google/btree"
)

// Ordered keeps a resident table's keys in order, so that long work can stop at one and go on later.
func (t *Table[K, V, P]) Ordered(compare func(a, b K) int) *Table[K, V, P] {
	t.order = btree.NewG(16, func(a, b K) bool { return compare(a, b) < 0 })
	for key := range t.rows {
		t.order.ReplaceOrInsert(key)
	}
	return t
}

// Len counts the records of an ordered table.
func (t *Table[K, V, P]) Len() int { return t.order.Len() }

// From returns the first record of an ordered table from a key on, or nil, for reading only.
func (t *Table[K, V, P]) From(key K) *V {
	if v := t.Peek(key); v != nil {
		return v
	}
	return t.After(key)
}

// After is From, without that key itself.
func (t *Table[K, V, P]) After(key K) (v *V) {
	t.order.AscendGreaterOrEqual(key, func(found K) bool {
		if found != key {
			v = t.rows[found].value
		}
		return v == nil
	})
	return v
}

// Sorted returns all the records of an ordered table.
func (t *Table[K, V, P]) Sorted() []*V {
	values := make([]*V, 0, t.Len())
	t.order.Ascend(func(key K) bool {
		values = append(values, t.rows[key].value)
		return true
	})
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

// LiveKeys is Keys for Apply. It lists none that is deleted, so every replica gets the same.
func (t *Table[K, V, P]) LiveKeys(from, to K, limit int) (keys []string) {
	low, high := bytes.Clone(t.encode(from)), bytes.Clone(t.encode(to))
	// These are new or deleted since the last write-back.
	changed := map[string]bool{}
	for _, r := range t.dirty {
		if key := t.encode(r.key); r.stored == (r.value == nil) && bytes.Compare(low, key) <= 0 && bytes.Compare(key, high) < 0 {
			if changed[string(key)] = true; r.value != nil {
				keys = append(keys, string(key[1:]))
			}
		}
	}
	enough := len(keys) + limit
	t.store.disk.scan(low, high, func(key, _ []byte) bool {
		if !changed[string(key)] {
			keys = append(keys, string(key[1:]))
		}
		return len(keys) < enough
	})
	slices.Sort(keys)
	return keys[:min(len(keys), limit)]
}

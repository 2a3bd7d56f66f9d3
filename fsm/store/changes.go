package store

import "hash/crc32"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Summed makes a table's changes count in SumChanges. It suits small records, as each that
// changes is encoded once for every entry.
func (t *Table[K, V, P]) Summed() *Table[K, V, P] {
	t.summed = true
	t.store.sums = append(t.store.sums, t.sumChanges)
	return t
}

// SumChanges digests the records of summed tables that were edited since the last call. It does
// not depend on when they are written back.
func (s *Store) SumChanges() (sum uint32) {
	for _, sumTable := range s.sums {
		sum += sumTable()
	}
	return sum
}

func (t *Table[K, V, P]) sumChanges() (sum uint32) {
	s := t.store
	for _, r := range t.changed {
		s.value = append(s.value[:0], t.encode(r.key)...)
		if r.changed = false; r.value != nil {
			s.value, _ = s.coder.Append(s.value, P(r.value))
		}
		sum += crc32.Checksum(s.value, castagnoli)
	}
	clear(t.changed)
	t.changed = t.changed[:0]
	return sum
}

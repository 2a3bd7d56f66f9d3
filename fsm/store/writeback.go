package store

import (
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// WriteBack is the changes on their way to the disk. It has three steps, so that readers need not
// wait for the slow one. Nothing may change the store from the first to the last.
type WriteBack struct {
	store *Store
	batch *pebble.Batch
}

// BeginWriteBack encodes the changed records.
func (s *Store) BeginWriteBack() WriteBack {
	batch := s.disk.db.NewBatchWithSize(s.bodies.pendingBytes() + max(s.weight/16, min(s.weight, s.lastWritten), 0))
	for _, p := range s.parts {
		p.addTo(batch)
	}
	s.lastWritten = batch.Len()
	return WriteBack{s, batch}
}

// Commit hands every change to the disk at once. It is safe beside the store's readers, who still
// find all that has changed in memory.
func (w WriteBack) Commit() error {
	w.store.bodies.addTo(w.batch)
	if err := w.store.disk.commit(w.batch); err != nil {
		return fmt.Errorf("writing state to %s: %w", w.store.disk.dir, err)
	}
	return nil
}

// End empties the caches. Values from paged tables must not be used afterwards.
func (w WriteBack) End() {
	s := w.store
	for _, p := range s.parts {
		p.written()
	}
	s.bodies.written()
	s.fetched.outdate()
	s.weight = 0
}

// WriteBack takes all three steps.
func (s *Store) WriteBack() error {
	w := s.BeginWriteBack()
	if err := w.Commit(); err != nil {
		return err
	}
	w.End()
	return nil
}

// Shed writes a paged table's new records ahead of the write-back, and frees their memory. That is
// safe only for records that are reached through others: the state on disk does not lead to them
// yet, and a replay of the entry sheds the same again.
func (t *Table[K, V, P]) Shed() {
	t.weighChanges()
	batch := t.store.disk.db.NewBatch()
	t.dirty = slices.DeleteFunc(t.dirty, func(r *row[K, V]) bool {
		if r.stored || r.value == nil {
			return false
		}
		t.store.set(batch, t.encode(r.key), P(r.value))
		delete(t.rows, r.key)
		return true
	})
	t.store.disk.check(t.store.disk.commit(batch))
	t.store.fetched.outdate()
}

// Package agenda knows when each of a set of things in memory is next due.
package agenda

import "github.com/google/btree"

// Agenda has at most one time for each id.
type Agenda[ID comparable] struct {
	byTime *btree.BTreeG[appointment[ID]]
	due    map[ID]int64
}

type appointment[ID comparable] struct {
	due int64
	id  ID
}

// New returns an empty agenda, in which compare orders what is due at the same time.
func New[ID comparable](compare func(a, b ID) int) Agenda[ID] {
	less := func(a, b appointment[ID]) bool { return a.due < b.due || a.due == b.due && compare(a.id, b.id) < 0 }
	return Agenda[ID]{byTime: btree.NewG(16, less), due: map[ID]int64{}}
}

// Set moves an appointment; a time of 0 removes it.
func (a Agenda[ID]) Set(id ID, due int64) {
	old := a.due[id]
	if old == due {
		return
	}
	a.byTime.Delete(appointment[ID]{old, id})
	delete(a.due, id)
	if due != 0 {
		a.byTime.ReplaceOrInsert(appointment[ID]{due, id})
		a.due[id] = due
	}
}

// Next is the earliest time, or 0.
func (a Agenda[ID]) Next() int64 {
	first, _ := a.byTime.Min()
	return first.due
}

// DueBy lists what is due by the given time, the earliest first.
func (a Agenda[ID]) DueBy(limit int64) (ids []ID) {
	a.byTime.Ascend(func(next appointment[ID]) bool {
		if next.due <= limit {
			ids = append(ids, next.id)
		}
		return next.due <= limit
	})
	return ids
}

// Package agenda knows when each of a set of things in memory is next due.
package agenda

import (
	"iter"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/internal/sat"
)

// Agenda has at most one time for each id.
type Agenda[ID comparable] struct {
	byTime *btree.BTreeG[appointment[ID]]
	due    map[ID]sat.Time
}

type appointment[ID comparable] struct {
	due sat.Time
	id  ID
}

// New returns an empty agenda, in which compare orders what is due at the same time.
func New[ID comparable](compare func(a, b ID) int) Agenda[ID] {
	less := func(a, b appointment[ID]) bool {
		return a.due.Before(b.due) || a.due == b.due && compare(a.id, b.id) < 0
	}
	return Agenda[ID]{byTime: btree.NewG(16, less), due: map[ID]sat.Time{}}
}

// Set moves an appointment; the zero time removes it.
func (a Agenda[ID]) Set(id ID, due sat.Time) {
	old := a.due[id]
	if old == due {
		return
	}
	a.byTime.Delete(appointment[ID]{old, id})
	delete(a.due, id)
	if !due.IsZero() {
		a.byTime.ReplaceOrInsert(appointment[ID]{due, id})
		a.due[id] = due
	}
}

// Next is the earliest time, if there is any.
func (a Agenda[ID]) Next() sat.Time {
	first, _ := a.byTime.Min()
	return first.due
}

// DueBy yields what is due by the given time, the earliest first. The agenda must not change meanwhile.
func (a Agenda[ID]) DueBy(limit sat.Time) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		a.byTime.Ascend(func(next appointment[ID]) bool { return next.due.DueBy(limit) && yield(next.id) })
	}
}

// First returns what is due first, if that is by the given time.
func (a Agenda[ID]) First(limit sat.Time) (id ID, due bool) {
	first, _ := a.byTime.Min()
	return first.id, first.due.DueBy(limit)
}

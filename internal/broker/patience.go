package broker

import (
	"cmp"
	"math"
)

// listing places a blocked producer by the earliest time at which one of its publications may give up.
type listing struct {
	due      int64
	serial   uint64
	producer *producer
}

func (l listing) before(other listing) bool {
	return cmp.Or(cmp.Compare(l.due, other.due), cmp.Compare(l.serial, other.serial)) < 0
}

// relist follows a change of a producer's waitlist or of its earliest deadline. One that is overdue
// goes behind the others that are.
func (a *admission) relist(p *producer) {
	a.blocked.Delete(p.listing)
	if p.listing = (listing{}); p.waitlist != nil {
		a.listings++
		p.listing = listing{max(cmp.Or(p.earliestDeadline, math.MaxInt64), a.replica.Now()), a.listings, p}
		a.blocked.ReplaceOrInsert(p.listing)
	}
}

// expire ends the waits whose time is up, for so many producers.
func (a *admission) expire(most int) {
	var overdue []*producer
	a.blocked.AscendLessThan(listing{due: a.replica.Now() + 1}, func(l listing) bool {
		overdue = append(overdue, l.producer)
		return len(overdue) < most
	})
	for _, p := range overdue {
		p.expire()
	}
}

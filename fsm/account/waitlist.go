package account

import (
	"math"
	"slices"
	"sort"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// waitlist is the callers who wait for one counter, in the order they came. It is replicated so that
// the order holds across nodes, and so that waiting costs one log entry however long it lasts.
type waitlist struct {
	id CounterID
	// due is when time alone will make room for the first, if it will.
	due     sat.Time
	waiters []waiter
	// movedAt is when it last got another first. It is kept from the level Stepwise.
	movedAt sat.Time
	// weight and units are the sums of theirs. Largest is the most that one has asked for since the list began.
	weight  int
	units   sat.Size
	largest int64
}

// arriving is the order of a caller who has not waited yet, and so comes after all who have.
const arriving = math.MaxUint64

type waiter struct {
	from  Caller
	until sat.Time
	// order is lower for one who came earlier. It is 0 below the level Stepwise, where one who moves to another
	// waitlist goes to its end, and the first of any passes the others.
	order uint64
	Request
}

func (l *waitlist) Code(c *codec.Coder) {
	l.id.Code(c)
	l.due.Code(c)
	if codec.Records(c, &l.waiters); c.Reading() {
		for i := range l.waiters {
			l.count(&l.waiters[i], 1)
		}
	}
	codec.Added(c, codec.Stepwise, &l.largest, codec.Int)
	codec.AddedRecord(c, codec.Stepwise, &l.movedAt)
}

func weighWaitlist(keyBytes int, l *waitlist) int { return queue.RecordWeight + 2*keyBytes + l.weight }

func (w *waiter) weight() int {
	weight := queue.RecordWeight + len(w.Key) + len(w.User)
	for _, name := range w.Quotas {
		weight += 1 + len(name)
	}
	for _, part := range w.Parts {
		weight += 4 + len(part.Key)
	}
	return weight
}

func (w *waiter) Code(c *codec.Coder) {
	codec.Int(c, &w.from.Owner)
	codec.Int(c, &w.from.Ticket)
	w.until.Code(c)
	w.Request.Code(c)
	codec.Added(c, codec.Stepwise, &w.order, codec.Int)
}

// asks is at least what w asks of a quota's counter.
func (w *waiter) asks(quota string) (units sat.Size) {
	for i, name := range w.Quotas {
		if name == quota {
			units.Add(sat.SizeOf(max(w.Part(i).N, 0)))
		}
	}
	return units
}

// count adds a waiter to the sums, or with a sign of -1 takes it off.
func (l *waitlist) count(w *waiter, sign int) {
	units := w.asks(l.id.Name)
	if w.order != 0 {
		l.largest = max(l.largest, units.Int64())
	}
	if l.weight += sign * w.weight(); sign < 0 {
		units = units.Negated()
	}
	l.units.Add(units)
}

func (l *waitlist) line() limits.Line {
	return limits.Line{Units: max(l.units.Int64(), 0), Largest: l.largest}
}

// precedes reports whether it has somebody who came before the given order.
func (l *waitlist) precedes(order uint64) bool {
	return order == arriving || len(l.waiters) > 0 && l.waiters[0].order < order
}

func (l *waitlist) headedBy(who Caller) bool { return len(l.waiters) > 0 && l.waiters[0].from == who }

func (l *waitlist) add(w waiter) {
	at := sort.Search(len(l.waiters), func(i int) bool { return l.waiters[i].order > w.order })
	l.waiters = slices.Insert(l.waiters, at, w)
	l.count(&w, 1)
}

// remove shifts the ones ahead, who are few: those who leave have mostly waited longest.
func (l *waitlist) remove(who Caller) waiter {
	at := slices.IndexFunc(l.waiters, func(w waiter) bool { return w.from == who })
	w := l.waiters[at]
	l.count(&w, -1)
	copy(l.waiters[1:], l.waiters[:at])
	l.waiters = l.waiters[1:]
	return w
}

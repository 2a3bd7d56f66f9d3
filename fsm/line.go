package fsm

import (
	"cmp"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/internal/agenda"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// lines has the queues that wait for each counter of a quota, in the order they began to. Only the
// first is ever woken, and the next when that one leaves, so a token costs the same however many
// wait. It is derived from the queues' tickets.
type lines struct {
	waiting *btree.BTreeG[inLine]
	places  map[destination.Name]inLine
	// due is when each line's first is to ask again.
	due agenda.Agenda[account.CounterID]
}

type inLine struct {
	counter account.CounterID
	order   uint64
	until   sat.Time
	queue   destination.Name
}

func newLines() lines {
	less := func(a, b inLine) bool { return cmp.Or(a.counter.Compare(b.counter), cmp.Compare(a.order, b.order)) < 0 }
	return lines{btree.NewG(16, less), map[destination.Name]inLine{}, agenda.New(account.CounterID.Compare)}
}

// first is zero if nobody waits for the counter.
func (ls *lines) first(counter account.CounterID) (first inLine) {
	ls.waiting.AscendGreaterOrEqual(inLine{counter: counter}, func(found inLine) bool {
		if found.counter == counter {
			first = found
		}
		return false
	})
	return first
}

// move puts a queue where its ticket says. If it so gives up being first, move names the next.
func (ls *lines) move(name destination.Name, ticket queue.Ticket) (next destination.Name) {
	old, waited := ls.places[name]
	led := waited && ls.first(old.counter) == old
	if waited {
		ls.waiting.Delete(old)
		delete(ls.places, name)
	}
	if ticket.Order != 0 {
		place := inLine{account.CounterID{Name: ticket.Quota, Key: string(ticket.Key)}, ticket.Order, ticket.Until, name}
		ls.waiting.ReplaceOrInsert(place)
		ls.places[name] = place
		ls.due.Set(place.counter, ls.first(place.counter).until)
	}
	if !led {
		return ""
	}
	first := ls.first(old.counter)
	if ls.due.Set(old.counter, first.until); first.queue == name {
		return ""
	}
	return first.queue
}

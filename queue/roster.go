package queue

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/google/btree"
)

// roster is a queue's consumers, and whose turn it is. It is derived from their own records.
type roster struct {
	all map[ConsumerID]*Consumer
	// willing holds the consumers that have room, the next to be served first.
	willing *btree.BTreeG[*Consumer]
	// exclusive is the only consumer to be served, if any.
	exclusive *Consumer
	// exclusives holds all that ask to be, in the order of their claims.
	exclusives []*Consumer
	owners     owners
	// ranked counts the consumers of each priority but 0, and lowest is the lowest that any consumer has.
	ranked map[int8]int
	lowest int8
	// selective consumers are never among the willing.
	selective []*Consumer
}

func newRoster() roster {
	return roster{
		all:     map[ConsumerID]*Consumer{},
		willing: btree.NewWithFreeListG(8, servedBefore, btree.NewFreeListG[*Consumer](1)), // the usual list outweighs an idle queue's tree
	}
}

func (r *roster) add(c *Consumer) {
	r.all[c.ID] = c
	if c.Selective {
		at, _ := slices.BinarySearchFunc(r.selective, c, compareIDs)
		r.selective = slices.Insert(r.selective, at, c)
	}
	r.owners.add(c)
	r.rank(c, 1)
	if c.Exclusive {
		at, _ := slices.BinarySearchFunc(r.exclusives, c, compareClaims)
		if r.exclusives = slices.Insert(r.exclusives, at, c); at == 0 {
			r.exclusive = c
			r.willing.Clear(false)
		}
	}
	r.enlist(c)
}

func (r *roster) remove(env *Env, c *Consumer) {
	r.willing.Delete(c)
	delete(r.all, c.ID)
	if c.Selective {
		r.selective = without(r.selective, c, compareIDs)
		c.Selective = false // what it gives back is not to be picked for it again
	}
	r.rank(c, -1)
	if r.owners.remove(c) {
		r.regroup(env)
	}
	if c.Exclusive {
		r.exclusives = without(r.exclusives, c, compareClaims)
	}
	if c == r.exclusive {
		r.electExclusive()
	}
}

// rank follows the coming of c, or with a change of -1 its going, and works out who outranks another.
func (r *roster) rank(c *Consumer, change int) {
	if c.Priority != 0 {
		if r.ranked == nil {
			r.ranked = map[int8]int{}
		}
		if r.ranked[c.Priority] += change; r.ranked[c.Priority] == 0 {
			delete(r.ranked, c.Priority)
		}
	}
	lowest, unranked := int8(math.MaxInt8), len(r.all)
	for priority, n := range r.ranked {
		lowest, unranked = min(lowest, priority), unranked-n
	}
	if unranked > 0 {
		lowest = min(lowest, 0)
	}
	if c.outranks = c.Priority > lowest; lowest == r.lowest {
		return
	}
	r.lowest = lowest
	for _, other := range r.all {
		if outranks := other.Priority > lowest; outranks != other.outranks {
			r.willing.Delete(other)
			other.outranks = outranks
			r.enlist(other)
		}
	}
}

func without(sorted []*Consumer, c *Consumer, compare func(a, b *Consumer) int) []*Consumer {
	at, _ := slices.BinarySearchFunc(sorted, c, compare)
	return slices.Delete(sorted, at, at+1)
}

// enlist is the second half of any change to a consumer. The first takes it out of willing,
// whose order depends on what changes.
func (r *roster) enlist(c *Consumer) {
	if c.hasRoom() && !c.Selective && !r.excludes(c) {
		r.willing.ReplaceOrInsert(c)
	}
}

func (r *roster) electExclusive() {
	if len(r.exclusives) > 0 {
		r.exclusive = r.exclusives[0]
		r.enlist(r.exclusive)
		return
	}
	r.exclusive = nil
	for _, c := range r.all {
		r.enlist(c)
	}
}

// excludes reports whether another consumer has the queue to itself.
func (r *roster) excludes(c *Consumer) bool { return r.exclusive != nil && r.exclusive != c }

func (r *roster) sorted() []*Consumer { return slices.SortedFunc(maps.Values(r.all), compareIDs) }

// servedBefore goes by priority, then puts idle workers ahead of buffers, and otherwise lets consumers take turns.
func servedBefore(a, b *Consumer) bool {
	if a.Priority != b.Priority {
		return a.Priority > b.Priority
	}
	if a.idle() != b.idle() {
		return a.idle()
	}
	return cmp.Or(cmp.Compare(a.served, b.served), compareIDs(a, b)) < 0
}

func compareServed(a, b *Consumer) int {
	if servedBefore(a, b) {
		return -1
	}
	return 1
}

func compareIDs(a, b *Consumer) int { return a.ID.Compare(b.ID) }

// compareClaims orders exclusive consumers. As in ActiveMQ, one of the top priority takes over even from its equal.
func compareClaims(a, b *Consumer) int {
	byAge := cmp.Compare(a.joined, b.joined)
	if a.Priority == math.MaxInt8 {
		byAge = -byAge
	}
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), byAge)
}

package queue

import (
	"cmp"
	"maps"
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
	// exclusives holds all that ask to be, the oldest first.
	exclusives []*Consumer
	groups     map[group]*Consumer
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
	for _, g := range c.groups {
		r.setOwner(g, c)
	}
	if c.Exclusive {
		at, _ := slices.BinarySearchFunc(r.exclusives, c, compareAges)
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
	for _, g := range c.groups {
		delete(r.groups, g)
	}
	if len(c.groups) > 0 {
		r.regroup(env)
	}
	if c.Exclusive {
		r.exclusives = without(r.exclusives, c, compareAges)
	}
	if c == r.exclusive {
		r.electExclusive()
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

// servedBefore puts idle workers ahead of buffers, and otherwise lets consumers take turns.
func servedBefore(a, b *Consumer) bool {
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

func compareAges(a, b *Consumer) int { return cmp.Compare(a.joined, b.joined) }

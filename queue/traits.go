package queue

import (
	"cmp"
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// Traits are the ways in which a consumer departs from taking whatever is next.
type Traits struct {
	// Exclusive asks to be the only one served. The oldest that asks is.
	Exclusive bool
	// Sticky keeps the keys that it is given; see group.go.
	Sticky bool
	// Selective is given only what its node picks for it; see pick.go.
	Selective bool
}

// Code lists the stored fields.
func (t *Traits) Code(c *codec.Coder) {
	codec.Bool(c, &t.Exclusive)
	codec.Bool(c, &t.Sticky)
	codec.Bool(c, &t.Selective)
}

// Join adds a new consumer.
func (q *Queue) Join(env *Env, c *Consumer, credit Credit) {
	c.joined, c.credit, q.IdleSince = env.NewID(), credit, sat.Time{}
	q.Attach(c)
	if c.Selective {
		q.offered = 0
	}
	if c == q.exclusive && len(q.groups) > 0 {
		q.regroup(env)
	}
}

func (q *Queue) noteTraits(c *Consumer) {
	if c.Selective {
		at, _ := slices.BinarySearchFunc(q.selective, c, compareIDs)
		q.selective = slices.Insert(q.selective, at, c)
	}
	for _, g := range c.groups {
		q.setOwner(g, c)
	}
	if c.Exclusive {
		at, _ := slices.BinarySearchFunc(q.exclusives, c, compareAges)
		if q.exclusives = slices.Insert(q.exclusives, at, c); at == 0 {
			q.exclusive = c
			q.willing.Clear(false)
		}
	}
}

func compareAges(a, b *Consumer) int { return cmp.Compare(a.joined, b.joined) }

func without(sorted []*Consumer, c *Consumer, compare func(a, b *Consumer) int) []*Consumer {
	at, _ := slices.BinarySearchFunc(sorted, c, compare)
	return slices.Delete(sorted, at, at+1)
}

// forgetTraits undoes noteTraits for a consumer that is no longer among the queue's.
func (q *Queue) forgetTraits(env *Env, c *Consumer) {
	if c.Selective {
		q.selective = without(q.selective, c, compareIDs)
		c.Selective = false // what it gives back is not to be picked for it again
	}
	if q.awaited == c.ID {
		q.awaitedUntil = sat.Time{}
	}
	for _, g := range c.groups {
		delete(q.groups, g)
	}
	if len(c.groups) > 0 {
		q.regroup(env)
	}
	if c.Exclusive {
		q.exclusives = without(q.exclusives, c, compareAges)
	}
	if c == q.exclusive {
		q.electExclusive()
	}
}

func (q *Queue) electExclusive() {
	if len(q.exclusives) > 0 {
		q.exclusive = q.exclusives[0]
		q.enlist(q.exclusive)
		return
	}
	q.exclusive = nil
	for _, c := range q.consumers {
		q.enlist(c)
	}
}

// excludes reports whether another consumer has the queue to itself.
func (q *Queue) excludes(c *Consumer) bool { return q.exclusive != nil && q.exclusive != c }

// mayServe reports whether c could be given a message now, suspects aside.
func (q *Queue) mayServe(c *Consumer) bool {
	return c.hasRoom() && !q.excludes(c) && (c.idle() || !q.metered())
}

package queue

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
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
	c.joined, c.credit = env.NewID(), credit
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
	if c.Exclusive && (q.exclusive == nil || c.joined < q.exclusive.joined) {
		q.exclusive = c
		q.willing.Clear(false)
	}
}

// forgetTraits undoes noteTraits for a consumer that is no longer among the queue's.
func (q *Queue) forgetTraits(env *Env, c *Consumer) {
	if c.Selective {
		q.selective = slices.DeleteFunc(q.selective, func(other *Consumer) bool { return other == c })
		c.Selective = false // what it gives back is not to be picked for it again
	}
	if q.awaited == c.ID {
		q.awaitedUntil = 0
	}
	for _, g := range c.groups {
		delete(q.groups, g)
	}
	if len(c.groups) > 0 {
		q.regroup(env)
	}
	if c == q.exclusive {
		q.electExclusive()
	}
}

func (q *Queue) electExclusive() {
	q.exclusive = nil
	for _, c := range q.consumers {
		if c.Exclusive && (q.exclusive == nil || c.joined < q.exclusive.joined) {
			q.exclusive = c
		}
	}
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

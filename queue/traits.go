package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// Traits are the ways in which a consumer departs from taking whatever is next.
type Traits struct {
	// Exclusive asks to be the only one served. Of those that ask, the oldest of the highest priority is.
	Exclusive bool
	// Sticky keeps the keys that it is given; see group.go.
	Sticky bool
	// Selective is given only what its node picks for it; see pick.go.
	Selective bool
	// Priority has it served before those of a lower one. While there are any, it is given up to Prefetch
	// messages whatever its credit, since a consumer that is merely busy is not to lose them to its standby.
	Priority int8
	Prefetch int
}

// Code lists the stored fields.
func (t *Traits) Code(c *codec.Coder) {
	codec.Bool(c, &t.Exclusive)
	codec.Bool(c, &t.Sticky)
	codec.Bool(c, &t.Selective)
	codec.Added(c, codec.Stepwise, &t.Priority, codec.Int)
	codec.Added(c, codec.Stepwise, &t.Prefetch, codec.Int)
}

// claimsMore reports whether its priority gives it room beyond its credit. No credit at all means that it is to wait.
func (c *Consumer) claimsMore() bool {
	return c.outranks && c.held < c.Prefetch && c.credit.Messages > 0
}

// Join adds a new consumer.
func (q *Queue) Join(env *Env, c *Consumer, credit Credit) {
	c.joined, c.credit, q.IdleSince = env.NewID(), credit, sat.Time{}
	q.Attach(c)
	if c.Selective {
		q.offered = 0
	}
	if c == q.roster.exclusive && !q.roster.owners.empty() {
		q.roster.regroup(env)
	}
}

// mayServe reports whether c could be given a message now, suspects aside.
func (q *Queue) mayServe(c *Consumer) bool {
	return c.hasRoom() && !q.roster.excludes(c) && (c.idle() || !q.metered())
}

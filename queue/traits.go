package queue

import (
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
	if c == q.roster.exclusive && len(q.roster.groups) > 0 {
		q.roster.regroup(env)
	}
}

// mayServe reports whether c could be given a message now, suspects aside.
func (q *Queue) mayServe(c *Consumer) bool {
	return c.hasRoom() && !q.roster.excludes(c) && (c.idle() || !q.metered())
}

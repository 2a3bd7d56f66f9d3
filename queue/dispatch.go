package queue

import "github.com/sluicemq/sluice/internal/sat"

// servingSteps is what it costs to serve a queue at all. Its lane then stays in memory for the
// rest of the entry, so one entry must not reach every queue. One that has to wait pays
// nothing: it keeps its place ahead of the others, and would starve them.
const servingSteps = 16

// Dispatch leases messages for as long as there is one whose turn it is and a consumer
// with room. It comes after an entry's commands.
func (q *Queue) Dispatch(env *Env) {
	if !q.Lagging {
		q.Advance(env)
	}
	q.retryAt = sat.Time{}
	if q.backlog.ready == 0 {
		q.Waiting = nil
	}
	q.serveDebtors(env)
	ticket, first, servedSoFar := q.Ticket, q.Counts.Delivered, q.lastServed
	q.Ticket = Ticket{}
	if !q.Paused && q.leases.comingBack == 0 {
		if len(q.backlog.parkings) > 0 {
			q.serveParked(env)
		}
		if len(q.roster.selective) > 0 && q.backlog.ready > 0 {
			q.dispatchPicks(env)
		}
		servedSoFar = q.lastServed
		for q.roster.willing.Len() > 0 && q.dispatchOne(env) {
		}
	}
	q.unserved = nil
	if env.Steps < 0 {
		q.retryAt = env.Now
	}
	q.planUpkeep(env)
	q.renewTicket(env, ticket, q.Counts.Delivered != first)
	if q.lastServed != servedSoFar {
		env.Steps -= servingSteps
		env.Spent += servingSteps
	}
}

// dispatchOne reports whether it is worth calling again.
func (q *Queue) dispatchOne(env *Env) bool {
	letOut := q.backlog.letOut(env)
	h, ok := q.backlog.next(env, q.bars)
	if !ok {
		return letOut
	}
	if h.ref().expired(env.Now) {
		q.expire(env, h.key, q.backlog.take(env, h))
		return true
	}
	c := q.roster.ownerOf(h.key, h.ref())
	switch {
	case c == nil:
		c = q.choose(env, h.ref())
	case c.Selective || !q.mayServe(c):
		q.backlog.park(env, h, c.ID)
		return true
	case !q.accepts(env.Now, c, h.ref()), !c.idle() && q.meteredByOrigin(env, h.ref()):
		return false
	}
	if c == nil || q.waitsForLook(env, h.ref()) {
		return false
	}
	permits, admission := q.admit(env, h, h.ref())
	if admission == admitted {
		q.lease(env, c, Lease{Key: h.key, Ref: q.backlog.take(env, h), Permits: permits})
	}
	return admission != queueWaits
}

// metered says that messages never wait in a buffer: a delivery quota is about when work starts.
func (q *Queue) metered() bool { return len(q.policy.DeliveryQuotas) > 0 }

// accepts reports whether c may have ref now as far as suspects go, or arranges to ask again.
func (q *Queue) accepts(now sat.Time, c *Consumer, ref *Ref) bool {
	from := c.acceptsFrom(ref)
	if from.After(now) {
		q.retryAt = sat.Earliest(q.retryAt, from)
	}
	return !from.After(now)
}

// choose returns the consumer that is to get ref, or nil if none may have it yet.
func (q *Queue) choose(env *Env, ref *Ref) (chosen *Consumer) {
	now, metered := env.Now, q.metered() || q.meteredByOrigin(env, ref)
	var soonest sat.Time
	q.roster.willing.Ascend(func(c *Consumer) bool {
		if metered && !c.idle() {
			return c.outranks
		}
		if from := c.acceptsFrom(ref); from.After(now) {
			soonest = sat.Earliest(soonest, from)
			return true
		}
		chosen = c
		return false
	})
	if chosen == nil {
		q.retryAt = sat.Earliest(q.retryAt, soonest)
	}
	return chosen
}

func (q *Queue) lease(env *Env, c *Consumer, lease Lease) {
	q.roster.willing.Delete(c)
	q.lastServed++
	c.served = q.lastServed
	c.lastTag++
	lease.Tag, lease.At = c.lastTag, env.Now
	c.leases = append(c.leases, lease)
	added := &c.leases[len(c.leases)-1]
	c.count(added)
	q.leases.add(added)
	q.roster.enlist(c)
	if c.Sticky && lease.Ref.InGroup(lease.Key) {
		q.stick(env, c, added)
	}
	q.Counts.Delivered++
	q.ServedAt = env.Now
	env.Deliver(c, added)
}

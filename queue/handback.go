package queue

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// Handback is leases that have ended, as far as anybody can tell, and that the queue has yet to deal
// with. While any may return to its place the queue leases nothing, so that none is overtaken.
type Handback struct {
	// holder has nothing but the client and the leases, which are dealt with from the last.
	holder Consumer
	// backlog is the queue's as they ended. If it has been purged since, so are they.
	backlog uint64
	ending  Ending
	// If their consumer has left, it may have started those up to the tag seen. Started counts those,
	// once they are reached.
	left, died bool
	seen       uint64
	started    int
}

// Code lists the stored fields.
func (h *Handback) Code(c *codec.Coder) {
	h.holder.codeLeases(c)
	codec.String(c, &h.holder.Client)
	codec.Int(c, &h.backlog)
	h.ending.Code(c)
	codec.Bool(c, &h.left)
	codec.Bool(c, &h.died)
	codec.Int(c, &h.seen)
	codec.Int(c, &h.started)
}

// Len counts the leases that are left.
func (h *Handback) Len() int { return h.holder.held }

// Weight is that of its leases.
func (h *Handback) Weight() int {
	return h.holder.leaseWeight + len(h.holder.Client) + len(h.ending.Reason) + len(h.ending.DeadLetter)
}

// Abandon takes all of a consumer's leases from it.
func (c *Consumer) Abandon() *Handback {
	c.closeGaps()
	h := &Handback{holder: Consumer{Client: c.Client, leases: c.leases, held: c.held, bytes: c.bytes, leaseWeight: c.leaseWeight}, left: true}
	h.ending.Verdict = Released
	c.leases, c.held, c.bytes, c.leaseWeight = nil, 0, sat.Size{}, 0
	return h
}

// Departure is how a consumer left. It may have started the leases up to the tag Seen, so if it died, one of
// those may be to blame.
type Departure struct {
	Died bool
	Seen uint64
	// Started counts what it had started in all its queues, if it read several.
	Started int
}

// Detach removes a consumer. Its leases go back from the newest, each to the very head of its lane.
func (q *Queue) Detach(env *Env, c *Consumer, d Departure) *Handback {
	if q.roster.remove(env, c); q.awaited == c.ID {
		q.awaitedUntil = sat.Time{}
	}
	q.removeDebtor(c)
	h := c.Abandon()
	h.backlog, h.died, h.seen, h.started = q.backlog.id, d.Died, d.Seen, d.Started
	q.leases.addHandback(h)
	return h
}

// SettleLater is Settle for more leases than there are steps.
func (q *Queue) SettleLater(c *Consumer, tags []uint64, ending *Ending) (h *Handback, missing int) {
	h = &Handback{holder: Consumer{Client: c.Client}, backlog: q.backlog.id, ending: *ending}
	missing = q.takeLeases(c, tags, ending, func(lease Lease) {
		h.holder.leases = append(h.holder.leases, lease)
		h.holder.count(&lease)
	})
	slices.Reverse(h.holder.leases)
	q.leases.addHandback(h)
	return h, missing
}

// Adopt adds a handback that was read from storage.
func (q *Queue) Adopt(h *Handback) {
	for lease := range h.holder.Leases() {
		q.leases.add(lease)
	}
	q.leases.addHandback(h)
}

// Finish deals with a handback's leases for as long as there are steps, and reports whether that was all.
func (q *Queue) Finish(env *Env, h *Handback) (done bool) {
	for h.Len() > 0 && env.Step() {
		lease, ending := h.next()
		if h.backlog == q.backlog.id || ending.Verdict == Done || ending.Verdict == Hopeless {
			q.end(env, &lease, ending, h.holder.Client)
			continue
		}
		q.uncountLease(env, &lease, ending)
		env.Free(lease.Ref)
	}
	env.returning.merge()
	if h.Len() > 0 {
		return false
	}
	q.leases.removeHandback(h)
	return true
}

// Forfeit is Finish for a queue that has been deleted.
func (h *Handback) Forfeit(env *Env) (done bool) {
	for h.Len() > 0 && env.Step() {
		lease := h.pop()
		lease.returnPermits(env, lease.outcome(&h.ending))
		env.Free(lease.Ref)
	}
	return h.Len() == 0
}

func (h *Handback) pop() Lease { return h.holder.drop(&h.holder.leases[len(h.holder.leases)-1]) }

// These endings are shared, and never changed.
var (
	releasedStarted = Ending{Verdict: Released, Started: true}
	killed          = Ending{Verdict: Failed, cause: consumerDied}
)

func (h *Handback) next() (Lease, *Ending) {
	lease := h.pop()
	if !h.left || lease.Tag > h.seen {
		return lease, &h.ending
	}
	h.started = max(h.started, h.Len()+1)
	switch {
	case h.died && h.started == 1:
		return lease, &killed
	case h.died:
		lease.Ref.suspect(h.started)
	}
	return lease, &releasedStarted
}

// Returning counts the leases that a purge would now discard.
func (q *Queue) Returning() (n int64) {
	for _, h := range q.leases.handbacks {
		if h.backlog == q.backlog.id && h.ending.Verdict != Done && h.ending.Verdict != Hopeless {
			n += int64(h.Len())
		}
	}
	return n
}

// holders is the consumers, and then the holders of the handbacks and the escrows.
func (q *Queue) holders() []*Consumer {
	holders := q.roster.sorted()
	for _, h := range q.leases.handbacks {
		holders = append(holders, &h.holder)
	}
	for _, e := range q.leases.escrows {
		holders = append(holders, &e.holder)
	}
	return holders
}

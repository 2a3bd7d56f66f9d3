package queue

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
)

// Escrow is leases that a prepared transaction has acked. They outlast their consumer, and until the
// transaction is decided they count as unacked: they hold their room and their keys, and go to nobody.
type Escrow struct {
	// number orders a queue's escrows, and is above the age of the consumer.
	number uint64
	// holder has nothing but the consumer's id, its client and the leases.
	holder Consumer
}

// Code lists the stored fields.
func (e *Escrow) Code(c *codec.Coder) {
	codec.Int(c, &e.number)
	e.holder.ID.Code(c)
	codec.String(c, &e.holder.Client)
	e.holder.codeLeases(c)
}

// Consumer is the one that the leases were taken from.
func (e *Escrow) Consumer() ConsumerID { return e.holder.ID }

// Len counts the leases.
func (e *Escrow) Len() int { return e.holder.held }

// Leases yields them, for reading only.
func (e *Escrow) Leases() iter.Seq[*Lease] { return e.holder.Leases() }

// Weight is that of its record.
func (e *Escrow) Weight() int { return RecordWeight + len(e.holder.Client) + e.holder.leaseWeight }

// Escrow takes leases from a consumer, by their tags in rising order. Their permits go back at once: the work
// is done, and a coordinator that is away must not hold up a quota.
func (q *Queue) Escrow(env *Env, c *Consumer, tags []uint64) *Escrow {
	e := &Escrow{number: env.NewID(), holder: Consumer{ID: c.ID, Client: c.Client}}
	done := &Ending{Verdict: Done}
	q.takeLeases(c, tags, done, func(lease Lease) {
		env.Spend(1)
		q.freePermits(env, &lease, lease.outcome(done))
		lease.Permits, lease.stage = nil, firstRun
		e.holder.leases = append(e.holder.leases, lease)
		e.holder.count(&lease)
	})
	q.leases.addEscrow(e)
	return e
}

// AdoptEscrow adds an escrow that was read from storage.
func (q *Queue) AdoptEscrow(e *Escrow) {
	for lease := range e.Leases() {
		q.leases.add(lease)
	}
	q.leases.addEscrow(e)
}

// Reclaim gives an escrow's leases back to its consumer, under their old tags. It reports false if c is a later one.
func (q *Queue) Reclaim(e *Escrow, c *Consumer) bool {
	if c.JoinedAfter(e.number) {
		return false
	}
	q.leases.removeEscrow(e)
	q.roster.willing.Delete(c)
	c.closeGaps()
	for lease := range e.Leases() {
		c.leases = append(c.leases, *lease)
		c.count(lease)
	}
	slices.SortFunc(c.leases, func(a, b Lease) int { return cmp.Compare(a.Tag, b.Tag) })
	q.roster.enlist(c)
	return true
}

// EndEscrow acks an escrow's messages, or else returns them to their places with no attempt spent.
func (q *Queue) EndEscrow(e *Escrow, acked bool) *Handback {
	q.leases.removeEscrow(e)
	h := &Handback{holder: e.holder, backlog: q.backlog.id, ending: releasedStarted}
	if acked {
		h.ending = Ending{Verdict: Done}
	}
	q.leases.addHandback(h)
	return h
}

// Abandon is EndEscrow for a queue that has been deleted.
func (e *Escrow) Abandon() *Handback { return e.holder.Abandon() }

func (l *ledger) escrowAt(e *Escrow) int {
	at, _ := slices.BinarySearchFunc(l.escrows, e, func(a, b *Escrow) int { return cmp.Compare(a.number, b.number) })
	return at
}

// addEscrow is for one whose leases are counted already.
func (l *ledger) addEscrow(e *Escrow) { l.escrows = slices.Insert(l.escrows, l.escrowAt(e), e) }

func (l *ledger) removeEscrow(e *Escrow) {
	at := l.escrowAt(e)
	l.escrows = slices.Delete(l.escrows, at, at+1)
}

package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// A JMS client keeps a message that has failed, and runs it again by itself. Each such run has to pass
// the quotas and breakers that a delivery does. The lease asks to be admitted again, and its node holds
// the client back meanwhile if it can. A run that went ahead regardless becomes a debt of its consumer.
// Both are served before the queue's own messages, and the consumer is given nothing new until then.

const (
	// maxDebts bounds those of one consumer. Further runs go uncharged.
	maxDebts = 1024
	// arrearsPoll is the longest between two tries, so that a change of rule reaches those who wait.
	arrearsPoll = time.Second
)

// stage is how far a lease has come with its runs.
type stage uint8

const (
	firstRun stage = iota
	// faulted is a lease whose latest run has failed. One that is asking also awaits admission for another.
	faulted
	asking
	readmitted
)

func (s stage) admitted() bool { return s == firstRun || s == readmitted }

// Asking reports whether it awaits admission for another run.
func (l *Lease) Asking() bool { return l.stage == asking }

// debt is a run that was not admitted.
type debt struct {
	key    Key
	size   sat.Size
	origin destination.Name
}

func (d *debt) Code(c *codec.Coder) {
	d.key.Code(c)
	d.size.Code(c)
	codec.String(c, &d.origin)
}

func (d *debt) weight() int { return 8 + len(d.key) + len(d.origin) }

// arrears is what a consumer has yet to be admitted for.
type arrears struct {
	debts []debt
	// turn is lower for a consumer that has waited longer. It is 0 outside its queue's debtors.
	turn uint64
	// askAt is set while it waits for a counter of one key, which holds up nobody else.
	askAt sat.Time
	// asking counts its leases at that stage, and is derived from them.
	asking int
}

func (a *arrears) code(c *codec.Coder) {
	codec.AddedRecords(c, codec.Stepwise, &a.debts)
	codec.Added(c, codec.Stepwise, &a.turn, codec.Int)
	codec.AddedRecord(c, codec.Stepwise, &a.askAt)
}

func (a *arrears) any() bool { return len(a.debts) > 0 || a.asking > 0 }

// Fault counts a failed run of each lease, which its consumer keeps. Unless there are steps to do so promptly,
// a lease's permits go back only as it ends or is admitted again.
func (q *Queue) Fault(env *Env, c *Consumer, tags []uint64, ending *Ending, promptly bool) (missing int) {
	q.roster.willing.Delete(c)
	next := faulted
	if ending.Verdict == Repeated {
		next = asking
	}
	for _, tag := range tags {
		lease := c.Lease(tag)
		if lease == nil {
			missing++
			continue
		}
		q.Counts.Failed++
		q.countRun(c, lease)
		if promptly {
			q.reportFailure(env, c, lease, ending.Took)
		}
		c.revise(lease, func() { lease.stage, lease.Ref.Flags = next, lease.Ref.Flags|Redelivered })
	}
	q.addDebtor(c)
	q.roster.enlist(c)
	return missing
}

// countRun follows a run that has ended. Only that shows that a client did run the message again.
func (q *Queue) countRun(c *Consumer, lease *Lease) {
	if lease.stage != firstRun {
		q.Counts.Delivered++
	}
	if a := &c.arrears; !lease.stage.admitted() && len(a.debts) < maxDebts {
		a.debts = append(a.debts, debt{lease.Ref.ChargedTo(lease.Key), lease.Ref.Size, lease.Ref.RetryOrigin()})
		q.addDebtor(c)
	}
}

// reportFailure tells the breakers. A run that was not admitted has no permit to do so with, and borrows one.
func (q *Queue) reportFailure(env *Env, c *Consumer, lease *Lease, took time.Duration) {
	env.Spend(1)
	q.surrender(env, c, lease, took)
	if lease.stage.admitted() {
		return
	}
	own, origin := Terms{q.Name, &q.policy}, q.originTerms(env, &lease.Ref)
	if permits, _ := env.Admit(own.withoutQuotas(), origin.withoutQuotas(), lease.Ref.ChargedTo(lease.Key), lease.Ref.Size); len(permits) > 0 {
		env.Return(permits, limits.Outcome{Result: limits.Failed, Took: took, Began: env.Now})
	}
}

// surrender gives back the permits of a run that has failed.
func (q *Queue) surrender(env *Env, c *Consumer, lease *Lease, took time.Duration) {
	q.freePermits(env, lease, limits.Outcome{Result: limits.Failed, Took: took, Began: lease.At})
	c.revise(lease, func() { lease.Permits = nil })
}

func (t Terms) withoutQuotas() Terms {
	return Terms{t.Queue, &Policy{Breaker: t.Policy.Breaker, BreakerPerKey: t.Policy.BreakerPerKey}}
}

func (t Terms) withoutBreaker() Terms {
	return Terms{t.Queue, &Policy{DeliveryQuotas: t.Policy.DeliveryQuotas}}
}

// revise changes a lease that the consumer keeps.
func (c *Consumer) revise(lease *Lease, change func()) {
	c.uncount(lease)
	change()
	c.count(lease)
}

func compareTurns(a, b *Consumer) int {
	return cmp.Or(cmp.Compare(a.arrears.turn, b.arrears.turn), compareIDs(a, b))
}

// addDebtor puts a consumer in line, if it has arrears and is not there yet.
func (q *Queue) addDebtor(c *Consumer) {
	if c.arrears.any() && c.arrears.turn == 0 {
		q.lastServed++
		c.arrears.turn = q.lastServed
		q.debtors = append(q.debtors, c)
	}
}

// attachDebtor restores the place of a consumer that was read from storage.
func (q *Queue) attachDebtor(c *Consumer) {
	if c.arrears.turn != 0 {
		at, _ := slices.BinarySearchFunc(q.debtors, c, compareTurns)
		q.debtors = slices.Insert(q.debtors, at, c)
	}
}

func (q *Queue) removeDebtor(c *Consumer) {
	if c.arrears.turn != 0 {
		q.debtors = without(q.debtors, c, compareTurns)
		c.arrears.turn, c.arrears.askAt = 0, sat.Time{}
	}
}

// serveDebtors admits what it can of the consumers' arrears, in their turns.
func (q *Queue) serveDebtors(env *Env) {
	for i := 0; i < len(q.debtors); {
		c := q.debtors[i]
		if c.arrears.any() && c.arrears.askAt.After(env.Now) {
			q.retryAt = sat.Earliest(q.retryAt, c.arrears.askAt)
			i++
			continue
		}
		if !env.Step() {
			return
		}
		wait := q.serveDebtor(env, c)
		if wait == nil {
			continue
		}
		askAt := sat.Earliest(wait.Until, env.Now.Add(arrearsPoll))
		if q.Waiting, q.retryAt = wait, sat.Earliest(q.retryAt, askAt); !wait.PerKey && wait.Origin == "" {
			return // the others would wait for the same
		}
		env.Touch(c)
		c.arrears.askAt = askAt
		i++
	}
}

// serveDebtor admits one run, or takes a consumer that has no arrears left out of the line.
func (q *Queue) serveDebtor(env *Env, c *Consumer) (wait *Wait) {
	env.Touch(c)
	q.roster.willing.Delete(c)
	defer q.roster.enlist(c)
	switch {
	case len(c.arrears.debts) > 0:
		wait = q.payDebt(env, c)
	case c.arrears.asking > 0:
		wait = q.readmit(env, c)
	default:
		q.removeDebtor(c)
		return nil
	}
	if wait == nil {
		q.ServedAt = env.Now
	}
	return wait
}

// payDebt leaves the queue's breaker out: the run is over, and would make a false probe.
func (q *Queue) payDebt(env *Env, c *Consumer) *Wait {
	d, own := c.arrears.debts[0], Terms{q.Name, &q.policy}.withoutBreaker()
	origin := own
	if d.origin != "" {
		origin = Terms{d.origin, env.PolicyOf(d.origin)}.withoutBreaker()
	}
	permits, wait := env.charge(own, origin, d.key, d.size)
	if wait == nil {
		env.Return(permits, limits.Outcome{Result: limits.Abandoned, Began: env.Now})
		c.arrears.debts = slices.Delete(c.arrears.debts, 0, 1)
	}
	return wait
}

func (q *Queue) readmit(env *Env, c *Consumer) *Wait {
	const leasesPerStep = 64
	at := slices.IndexFunc(c.leases, func(l Lease) bool { return l.stage == asking })
	env.Spend(at / leasesPerStep)
	lease := &c.leases[at]
	q.surrender(env, c, lease, env.Now.Sub(lease.At))
	permits, wait := env.charge(Terms{q.Name, &q.policy}, q.originTerms(env, &lease.Ref), lease.Ref.ChargedTo(lease.Key), lease.Ref.Size)
	if wait == nil {
		c.revise(lease, func() { lease.stage, lease.Permits, lease.At = readmitted, permits, env.Now })
	}
	return wait
}

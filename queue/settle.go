package queue

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// Verdict is what becomes of a leased message.
type Verdict uint8

// The verdicts.
const (
	Done Verdict = iota
	Failed
	Hopeless
	Released
	Postponed
	KeyPostponed
	// Returned is Failed with no backoff and no retry queue, unless a policy sets retries.
	Returned
	// The rest came with the level Stepwise. Rejected is Failed where a policy sets retries, and else Hopeless.
	Rejected
	// Expired is for a message whose time to live ended in its consumer's buffer.
	Expired
	// These two leave the lease with its consumer; see repeat.go. Faulted is a failed run, and Repeated one
	// that another is to follow.
	Faulted
	Repeated
)

// Keeps reports whether the lease goes on.
func (v Verdict) Keeps() bool { return v >= Faulted }

// Fails reports whether a handler has failed.
func (v Verdict) Fails() bool {
	return v == Failed || v == Hopeless || v == Returned || v == Rejected || v.Keeps()
}

// under is what a verdict comes to by a policy.
func (v Verdict) under(env *Env, policy *Policy) Verdict {
	switch {
	case (v == Rejected || v == Returned) && policy.SetsRetries && env.Stepwise():
		return Failed
	case v == Rejected:
		return Hopeless
	}
	return v
}

// Ending is a verdict with its particulars.
type Ending struct {
	Verdict Verdict
	// Started tells Released that the consumer had seen the message.
	Started bool
	// Took is how long the work ran, for a breaker to judge.
	Took   time.Duration
	Delay  time.Duration
	Reason string
	// DeadLetter stands in for the default dead-letter queue.
	DeadLetter destination.Name
	// cause takes the place of Reason in an ending that the queue makes itself.
	cause cause
}

func (e *Ending) why() why { return why{e.Reason, e.cause} }

// Code lists the stored fields.
func (e *Ending) Code(c *codec.Coder) {
	if codec.Enum(c, &e.Verdict, Repeated); e.Verdict > Returned {
		c.Require(codec.Stepwise)
	}
	codec.Bool(c, &e.Started)
	codec.Int(c, &e.Took)
	codec.Int(c, &e.Delay)
	codec.String(c, &e.Reason)
	codec.String(c, &e.DeadLetter)
}

// Settle ends the leases with the given tags, and counts those that had ended already.
func (q *Queue) Settle(env *Env, c *Consumer, tags []uint64, ending *Ending) (missing int) {
	missing = q.takeLeases(c, tags, ending, func(lease Lease) {
		if c.Selective && ending.Verdict != Done {
			// If it is going back to its place, later picks must not pass it.
			c.addPick(Spot{lease.Key, lease.Ref.Priority, lease.Ref.Place})
		}
		env.Spend(1)
		q.end(env, &lease, ending, c.Client)
	})
	env.returning.merge()
	return missing
}

func (q *Queue) takeLeases(c *Consumer, tags []uint64, ending *Ending, take func(Lease)) (missing int) {
	q.roster.willing.Delete(c)
	for _, tag := range tags {
		if lease := c.Lease(tag); lease != nil {
			if ending.Verdict == Done {
				q.countRun(c, lease)
			}
			take(c.drop(lease))
		} else {
			missing++
		}
	}
	q.roster.enlist(c)
	return missing
}

// end deals with a lease that its consumer has dropped.
func (q *Queue) end(env *Env, lease *Lease, ending *Ending, client string) {
	key, ref := lease.Key, lease.Ref
	q.uncountLease(env, lease, ending)
	if ending.Verdict != Released || ending.Started {
		ref.Flags |= Redelivered
	}
	switch ending.Verdict {
	case Done:
		q.finish(env, key, ref, client)
	case Failed, Hopeless, Returned, Rejected:
		if lease.stage == firstRun { // or else Fault has counted it
			q.Counts.Failed++
		}
		q.fail(env, key, ref, ending)
	case Expired:
		q.expire(env, key, ref)
	case Released:
		q.restore(env, key, ref)
	case Postponed:
		q.putOff(env, key, ref, env.Now.Add(ending.Delay))
	case KeyPostponed:
		q.Interruptions++
		q.backlog.pause(env, key, env.Now.Add(ending.Delay), 0)
		q.restore(env, key, ref)
	}
}

// uncountLease frees the lease's key and its permits.
func (q *Queue) uncountLease(env *Env, lease *Lease, ending *Ending) {
	if q.leases.remove(lease); q.leases.busy != nil {
		q.backlog.wake(env, lease.Key)
	}
	q.freePermits(env, lease, lease.outcome(ending))
}

func (q *Queue) freePermits(env *Env, lease *Lease, outcome limits.Outcome) {
	lease.returnPermits(env, outcome)
	if charged := lease.Ref.ChargedTo(lease.Key); slices.ContainsFunc(lease.Permits, func(p Permit) bool { return p.Key == string(charged) }) {
		q.backlog.relieve(charged)
		q.backlog.unthrottle(env, lease.Key)
	}
}

func (l *Lease) returnPermits(env *Env, outcome limits.Outcome) {
	if len(l.Permits) > 0 {
		env.Spend(len(l.Permits))
		env.Return(l.Permits, outcome)
	}
}

// outcome is what an ending says of the health of whatever the handler calls. A hopeless message is at fault
// itself, so it says nothing. Nor does one that is given up after it was admitted for another run.
func (l *Lease) outcome(e *Ending) limits.Outcome {
	outcome := limits.Outcome{Result: limits.Abandoned, Took: e.Took, Began: l.At}
	switch {
	case !l.stage.admitted(): // any permits are still those of the run that failed
		outcome.Result = limits.Failed
	case e.Verdict == Done:
		outcome.Result = limits.Succeeded
	case e.Verdict.Fails() && e.Verdict != Hopeless && l.stage == firstRun:
		outcome.Result = limits.Failed
	}
	return outcome
}

// putOff makes a message wait. In an ordered queue nothing of its key may pass it meanwhile.
func (q *Queue) putOff(env *Env, key Key, ref Ref, until sat.Time) {
	if !q.policy.Ordered {
		q.putBack(env, key, ref, until)
		return
	}
	q.backlog.pause(env, key, until, ref.ID)
	q.restore(env, key, ref)
}

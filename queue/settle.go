package queue

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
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
	// Returned is Failed with no backoff and no retry queue.
	Returned
)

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
	codec.Enum(c, &e.Verdict, Returned)
	codec.Bool(c, &e.Started)
	codec.Int(c, &e.Took)
	codec.Int(c, &e.Delay)
	codec.String(c, &e.Reason)
	codec.String(c, &e.DeadLetter)
}

// Settle ends the leases with the given tags, and counts those that had ended already.
func (q *Queue) Settle(env *Env, c *Consumer, tags []uint64, ending *Ending) (missing int) {
	q.willing.Delete(c)
	for _, tag := range tags {
		if lease := c.Lease(tag); lease != nil {
			q.end(env, c, lease, ending)
		} else {
			missing++
		}
	}
	q.enlist(c)
	return missing
}

// Detach removes a consumer and returns what it held. It may have started the leases up to
// the tag seen, so if it died, one of those may be to blame.
func (q *Queue) Detach(env *Env, c *Consumer, died bool, seen uint64) {
	q.willing.Delete(c)
	delete(q.consumers, c.ID)
	q.forgetTraits(env, c)
	q.releaseAfter(env, c, seen, false)
	switch {
	case died && c.held == 1:
		q.end(env, c, &c.leases[0], &Ending{Verdict: Failed, cause: consumerDied})
	case died:
		c.suspectAll()
	}
	q.releaseAfter(env, c, 0, true)
}

// releaseAfter goes from the newest, so that each message returns to the very head of its lane.
func (q *Queue) releaseAfter(env *Env, c *Consumer, tag uint64, started bool) {
	for c.held > 0 && c.leases[len(c.leases)-1].Tag > tag {
		q.end(env, c, &c.leases[len(c.leases)-1], &Ending{Verdict: Released, Started: started})
	}
}

func (q *Queue) end(env *Env, c *Consumer, lease *Lease, ending *Ending) {
	key, ref, permits, began := lease.Key, lease.Ref, lease.Permits, lease.At
	c.drop(lease)
	q.unacked--
	q.leasedBytes -= ref.Size
	if q.busy != nil {
		if q.busy[key]--; q.busy[key] == 0 {
			delete(q.busy, key)
		}
		q.backlog.wake(env, key)
	}
	if len(permits) > 0 {
		env.Return(permits, limits.Outcome{Result: ending.result(), Took: ending.Took, Began: began})
		if slices.ContainsFunc(permits, func(p Permit) bool { return p.Key == string(key) }) {
			q.backlog.unthrottle(env, key)
		}
	}
	if ending.Verdict != Released || ending.Started {
		ref.Flags |= Redelivered
	}
	if c.Selective && ending.Verdict != Done {
		// If it is going back to its place, later picks must not pass it.
		c.addPick(Spot{key, ref.Priority, ref.Place})
	}
	switch ending.Verdict {
	case Done:
		q.Counts.Acked++
		env.Free(ref)
	case Failed, Hopeless, Returned:
		q.fail(env, key, ref, ending)
	case Released:
		q.restore(env, key, ref)
	case Postponed:
		q.putOff(env, key, ref, env.Now+int64(ending.Delay))
	case KeyPostponed:
		q.Interruptions++
		q.backlog.pause(env, key, env.Now+int64(ending.Delay))
		q.restore(env, key, ref)
	}
}

// result is what the ending says of the health of whatever the handler calls. A hopeless
// message is at fault itself, so it says nothing.
func (e *Ending) result() limits.Result {
	switch e.Verdict {
	case Done:
		return limits.Succeeded
	case Failed, Returned:
		return limits.Failed
	default:
		return limits.Abandoned
	}
}

// putOff makes a message wait. In an ordered queue nothing of its key may pass it meanwhile.
func (q *Queue) putOff(env *Env, key Key, ref Ref, until int64) {
	if !q.policy.Ordered {
		q.Add(env, key, ref, until)
		return
	}
	q.backlog.pause(env, key, until)
	q.restore(env, key, ref)
}

package queue

import (
	"cmp"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
)

// A retry that its origin would hold for longer than BriefWait steps aside, if its queue has other messages too. It
// asks again within asideFor, so that a change of rule reaches it, plus asideGap for each that is delayed, so that a
// backlog asks at a bounded rate.
const (
	BriefWait          = time.Second
	asideFor, asideGap = 5 * time.Second, time.Millisecond
)

// LongestAside is the most that a retry steps aside for, in a queue that has so many delayed messages.
func LongestAside(delayed int64) time.Duration {
	return asideFor + time.Second + time.Duration(delayed)*asideGap
}

// stepAside delays a retry to a whole second, so that one entry serves many.
func (q *Queue) stepAside(env *Env, h head, place uint64, wait time.Duration) {
	due := env.Now.Add(min(wait, asideFor) + time.Duration(q.backlog.delayed)*asideGap)
	q.putBack(env, h.key, q.backlog.remove(env, h, place), due.Add(time.Second-time.Duration(due.Nanos())%time.Second))
}

// originTerms is those of the queue that a retry came from, and for any other message the queue's own.
func (q *Queue) originTerms(env *Env, ref *Ref) Terms {
	if !env.Stepwise() {
		return Terms{q.Name, &q.policy}
	}
	name, policy := q.origin(env, ref)
	return Terms{name, policy}
}

// Origins says whose retries a queue holds. It is zero for one that holds none.
type Origins struct {
	// Latest is the origin of the last retry that came.
	Latest destination.Name
	// mixed says that other messages have come too, since the queue was last empty.
	mixed bool
}

// Code lists the stored fields.
func (o *Origins) Code(c *codec.Coder) {
	codec.String(c, &o.Latest)
	codec.Bool(c, &o.mixed)
}

// NoteArrival comes before a message is added from outside.
func (q *Queue) NoteArrival(env *Env, ref *Ref) {
	var origin destination.Name
	if env.Stepwise() {
		origin = ref.RetryOrigin()
	}
	if q.Ready()+q.Delayed()+q.Unacked() == 0 {
		q.Origins = Origins{Latest: origin}
	} else if origin != q.Origins.Latest {
		q.Origins = Origins{cmp.Or(origin, q.Origins.Latest), true}
	}
}

func (q *Queue) meteredByOrigin(env *Env, ref *Ref) bool {
	return ref.Note != nil && len(q.originTerms(env, ref).Policy.DeliveryQuotas) > 0
}

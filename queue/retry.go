package queue

import (
	"cmp"
	"math"
	"time"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
)

// fail spends an attempt. A message in a retry queue is judged by the policy of the queue
// it came from, so the two need not be set up alike.
func (q *Queue) fail(env *Env, key Key, ref Ref, ending *Ending) {
	ref.Failures = min(ref.Failures, math.MaxInt32-1) + 1
	origin, policy := q.origin(env, &ref)
	retryAt := env.Now.Add(backoff(policy, ref.ID, ref.Failures))
	verdict := ending.Verdict.under(env, policy)
	spent := verdict == Hopeless || policy.MaxAttempts > 0 && int(ref.Failures) >= policy.MaxAttempts
	retryQueue := destination.Name(policy.RetryQueue)
	dead := ref.IsDead()
	if !dead && env.Stepwise() {
		ref.Note = ref.Note.because(ending.why())
	}
	switch {
	case spent && !dead: // a dead letter has nowhere further to go
		q.bury(env, key, ref, ending.why(), ending.DeadLetter)
	case verdict == Returned:
		q.restore(env, key, ref)
	case !dead && retryQueue != "" && retryQueue != q.Name && q.Kind != Subscriber:
		ref.Note = newNote(env, origin, &ref, ending.why())
		env.Move(retryQueue, key, ref, retryAt)
	default:
		q.putOff(env, key, ref, retryAt)
	}
}

func (q *Queue) expire(env *Env, key Key, ref Ref) {
	q.Counts.Expired++
	q.mourn(env, key, &ref, Lapsed)
	if origin, policy := q.origin(env, &ref); policy.DropExpired || q.buriedAlready(env, &ref, origin, policy) {
		q.Counts.Dropped++
		env.Free(ref)
		return
	}
	q.bury(env, key, ref, why{cause: expired}, "")
}

// buriedAlready reports whether another subscription's copy of an expired message has gone where this one would.
func (q *Queue) buriedAlready(env *Env, ref *Ref, origin destination.Name, policy *Policy) bool {
	if !env.Stepwise() || q.Kind != Durable || !ref.Is(Shared) {
		return false
	}
	to := deadLetterQueue(env, ref, origin, policy, "")
	return to != origin.DeadLetter() && env.ExpireInto(*ref, to)
}

func deadLetterQueue(env *Env, ref *Ref, origin destination.Name, policy *Policy, fallback destination.Name) destination.Name {
	return cmp.Or(destination.Name(policy.DeadLetter), fallback, env.Fallback(ref.Fallback), origin.DeadLetter())
}

// bury dead-letters a message, unless it was never promised to be kept.
func (q *Queue) bury(env *Env, key Key, ref Ref, w why, fallback destination.Name) {
	if ref.Is(NonPersistent) || q.Kind == Subscriber {
		q.Counts.Dropped++
		env.Free(ref)
		return
	}
	q.Counts.Dead++
	q.mourn(env, key, &ref, Buried)
	origin, policy := q.origin(env, &ref)
	ref.Note = newNote(env, origin, &ref, w)
	ref.Note.Dead = true
	ref.renew()
	env.Move(deadLetterQueue(env, &ref, origin, policy, fallback), key, ref, sat.Time{})
}

func (q *Queue) origin(env *Env, ref *Ref) (destination.Name, *Policy) {
	if origin := ref.RetryOrigin(); origin != "" {
		return origin, env.PolicyOf(origin)
	}
	return q.Name, &q.policy
}

// Redrive sends up to n messages back to where they came from, with their attempts renewed.
// It counts those it looked at and those it moved; one published here directly stays.
func (q *Queue) Redrive(env *Env, n int64) (seen, moved int64) {
	var staying []Held // kept aside, so that none of them comes round again
	for ; seen < n; seen++ {
		key, ref, ok := q.TakeNext(env)
		if !ok {
			break
		}
		if ref.Origin() == "" {
			staying = append(staying, Held{Key: key, Ref: ref})
			continue
		}
		env.Move(ref.Origin(), key, ref.Renewed(), sat.Time{})
		moved++
	}
	for _, held := range staying {
		q.Add(env, held.Key, held.Ref, sat.Time{})
	}
	return seen, moved
}

// Renewed is the message as if it were new, with no time to live.
func (r *Ref) Renewed() Ref {
	renewed := *r
	renewed.Note = nil
	renewed.renew()
	return renewed
}

// renew forgets a message's troubles.
func (r *Ref) renew() {
	r.Failures, r.Strikes, r.Expires = 0, 0, sat.Time{}
	r.Flags &^= Redelivered
}

// backoff doubles with each failure and adds up to a quarter, never passing MaxBackoff. The
// jitter comes from the message's id, so that every replica computes the same.
func backoff(policy *Policy, id uint64, failures int32) time.Duration {
	ceiling := policy.MaxBackoff - policy.MaxBackoff/5
	wait := min(policy.Backoff, ceiling)
	for doublings := failures - 1; doublings > 0 && 0 < wait && wait < ceiling; doublings-- {
		wait = min(2*wait, ceiling)
	}
	const goldenRatio = 0x9E3779B97F4A7C15 // spreads neighbouring ids evenly
	jitter := (id + uint64(failures)<<32) * goldenRatio >> 56
	return wait + wait/1024*time.Duration(jitter)
}

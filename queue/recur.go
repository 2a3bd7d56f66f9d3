package queue

import (
	"math"

	"github.com/sluicemq/sluice/internal/sat"
)

// Recur takes back a scheduler's job that Remove gave out, to be due again. A job counts its occurrences where
// a message counts its failures.
func (q *Queue) Recur(env *Env, job *Held, due sat.Time) {
	ref := job.Ref
	ref.Failures, ref.Due = min(ref.Failures, math.MaxInt32-1)+1, due
	q.putBack(env, job.Key, ref, due)
}

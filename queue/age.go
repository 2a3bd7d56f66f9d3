package queue

import (
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// WaitingSince is the time from which a message's age counts.
func (r *Ref) WaitingSince() sat.Time { return sat.Latest(r.Published, r.Due) }

// Untried reports whether no consumer has begun on the message, here or in a queue that it came from.
func (r *Ref) Untried() bool { return r.Failures == 0 && r.Note == nil && !r.Is(Redelivered) }

// OldestUnacked returns the oldest message among the earliest leases of each consumer, about limit of them in all.
func (v View) OldestUnacked(limit int) (oldest Ref, found bool) {
	for _, c := range v.q.roster.all {
		left := c.held
		if v.q.leases.count > int64(limit) {
			left = limit/len(v.q.roster.all) + 1
		}
		for lease := range c.Leases() {
			if left--; left < 0 {
				break
			}
			if !found || lease.Ref.OlderThan(&oldest) {
				oldest, found = lease.Ref, true
			}
		}
	}
	return oldest, found
}

// OlderThan settles a tie by the ids.
func (r *Ref) OlderThan(other *Ref) bool {
	return r.WaitingSince().Before(other.WaitingSince()) || r.WaitingSince() == other.WaitingSince() && r.ID < other.ID
}

// RetryIn is how long a message waits after so many failures. It reports false if they were its last.
func (p *Policy) RetryIn(id uint64, failures int32) (time.Duration, bool) {
	return backoff(p, id, failures), p.MaxAttempts == 0 || int(failures) < p.MaxAttempts
}

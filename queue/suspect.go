package queue

import (
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// When a consumer dies holding several messages, nobody can tell which of them killed it,
// so none is charged an attempt. They get a strike instead, and a message with enough
// strikes is delivered alone, where a death can be laid at its door.
const (
	// suspectStrikes is 2, because one death is usually no message's fault and delivering
	// a large buffer one at a time is slow.
	suspectStrikes = 2
	// fewSuspects is how many can be tried alone straight away at little cost.
	fewSuspects = 8
	// quarantine is how long a suspect is kept from company. It is bounded, so that a
	// consumer that acks in batches is slowed but not stopped, and it grows with each strike,
	// so that a slow killer ends up alone too.
	quarantine = time.Second
	maxStrikes = 8
)

// suspect gives a strike to one of so many messages that a consumer died with.
func (r *Ref) suspect(among int) {
	if r.Strikes = min(r.Strikes+1, maxStrikes); among <= fewSuspects {
		r.Strikes = max(r.Strikes, suspectStrikes)
	}
}

// Quarantine is how long a consumer that holds something waits before and after it is given the message.
func (r *Ref) Quarantine() time.Duration {
	if r.Strikes < suspectStrikes {
		return 0
	}
	return quarantine << (2 * (r.Strikes - suspectStrikes))
}

// acceptsFrom is the time from which c may be given ref, as far as suspects go.
func (c *Consumer) acceptsFrom(ref *Ref) sat.Time {
	if c.held == 0 {
		return sat.Time{}
	}
	newest := &c.leases[len(c.leases)-1]
	apart := max(ref.Quarantine(), newest.Ref.Quarantine())
	if apart == 0 {
		return sat.Time{}
	}
	return newest.At.Add(apart)
}

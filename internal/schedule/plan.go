package schedule

import (
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/timetable"
)

const (
	// maxMissed bounds the occurrences that are counted for one command, after a long outage.
	maxMissed = 100_000
	// A refused occurrence is tried again after a wait that doubles. Each try is an entry in the log.
	firstRetry, lastRetry = time.Second, 8 * time.Second
)

// plan is what a node has worked out for one revision of a schedule.
type plan struct {
	revision uint64
	settings policy.Schedule
	// times is nil if this node cannot read them.
	times timetable.Timetable
	// next is the first occurrence after through, or zero.
	through sat.Time
	next    time.Time

	retryAt time.Time
	backoff time.Duration
}

// due is when there is something to propose for the state, or zero.
func (p *plan) due(state *fsm.ScheduleState) time.Time {
	if p.times != nil && p.through != state.Through {
		p.through, p.next = state.Through, p.times.Next(time.Unix(0, state.Through.Nanos()))
	}
	if !p.next.IsZero() && p.retryAt.After(p.next) {
		return p.retryAt
	}
	return p.next
}

// occur is for a plan that is due. An occurrence is missed only if it is too late and the next is due as
// well, so the latest is always published.
func (p *plan) occur(name string, now time.Time) *fsm.Occur {
	o := &fsm.Occur{Schedule: name, Revision: p.revision, Through: p.through}
	at := p.next
	for now.Sub(at) > p.settings.MayBeLate() {
		following := p.times.Next(at)
		if following.IsZero() || following.After(now) {
			break
		}
		o.Missed++
		if o.LastMissed, at = sat.At(at.UnixNano()), following; o.Missed == maxMissed {
			return o
		}
	}
	m := p.settings.Message(name, at)
	o.At = sat.At(at.UnixNano())
	o.Message.Set(&m)
	return o
}

func (p *plan) putOff(now time.Time) {
	p.backoff = min(max(2*p.backoff, firstRetry), lastRetry)
	p.retryAt = now.Add(p.backoff)
}

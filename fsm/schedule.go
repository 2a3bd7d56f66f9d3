package fsm

import (
	"cmp"
	"fmt"
	"math"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// ScheduleState is how far one of the policy's schedules has come. Apply knows no calendar: the
// leader's node works out from this which occurrence is awaited, and proposes an Occur.
type ScheduleState struct {
	Name string
	// Revision is new whenever the schedule's settings are, also if it is removed and added again.
	Revision uint64
	// Through is the time up to which each occurrence has been published or missed. It begins as
	// the time when the timetable was set.
	Through sat.Time

	Published, Missed int64
	// Last is the latest occurrence that was published, and LastID its message.
	Last   sat.Time
	LastID uint64

	// Refusal is the latest, or zero. Blocked says that nothing has been published since.
	Refusal ScheduleRefusal
	Blocked bool
}

// ScheduleRefusal is why a schedule's message was not stored, without the wording.
type ScheduleRefusal struct {
	At         sat.Time
	Code       refusal.Code
	Limit, Key string
}

func (r ScheduleRefusal) String() string {
	if r.Limit == "" {
		return r.Code.Info().Meaning
	}
	if r.Key != "" {
		return fmt.Sprintf("key %.100q has reached the key_limit of queue %q", r.Key, r.Limit)
	}
	return fmt.Sprintf("%s (%q)", r.Code.Info().Meaning, r.Limit)
}

// Code lists the stored fields.
func (s *ScheduleState) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.String(c, &s.Name)
	codec.Int(c, &s.Revision)
	s.Through.Code(c)
	codec.Int(c, &s.Published)
	codec.Int(c, &s.Missed)
	s.Last.Code(c)
	codec.Int(c, &s.LastID)
	s.Refusal.At.Code(c)
	codec.String(c, &s.Refusal.Code)
	codec.String(c, &s.Refusal.Limit)
	codec.String(c, &s.Refusal.Key)
	codec.Bool(c, &s.Blocked)
}

func weighSchedule(keyBytes int, s *ScheduleState) int {
	return 2*(queue.RecordWeight+keyBytes) + len(s.Refusal.Limit) + len(s.Refusal.Key)
}

// schedules has a record for each schedule in the policy, which bounds their number.
type schedules struct {
	*store.Table[string, ScheduleState, *ScheduleState]
}

func openSchedules(m *Machine) *schedules {
	table := store.Resident(m.store, store.Schedules, store.AppendString, func(s *ScheduleState) string { return s.Name })
	return &schedules{table.Ordered(cmp.Compare[string]).Summed().Metered(m.root.usage.MetadataMeter(account.QueueMetadata), weighSchedule)}
}

// follow brings the records into line with a policy that has just replaced old.
func (ss *schedules) follow(m *Machine, old *policy.Document, differences []policy.Difference) {
	done := ""
	for _, d := range differences {
		if d.Section != policy.SchedulesSection || d.Name == done {
			continue
		}
		done = d.Name
		m.effects.Work.items++
		was, existed := old.Schedules[d.Name]
		switch is, exists := m.policy.Schedules[d.Name]; {
		case !exists:
			ss.Delete(d.Name)
		case !existed:
			ss.Put(d.Name, &ScheduleState{Name: d.Name, Revision: m.root.policyVersion, Through: m.env.Now})
		default:
			s := ss.Edit(d.Name)
			if s.Revision = m.root.policyVersion; !is.SameTimes(&was) {
				s.restart(m.env.Now)
			}
		}
	}
}

// restart begins a new timetable. An occurrence that was waiting for room will now never be published.
func (s *ScheduleState) restart(now sat.Time) {
	if s.Blocked {
		s.miss(1)
	}
	s.Through, s.Blocked = now, false
}

func (s *ScheduleState) miss(count int64) { s.Missed += min(count, math.MaxInt64-s.Missed) }

// Occur moves a schedule on. It takes effect only on the state that it was worked out from, so an
// occurrence is published once however many leaders propose it. Any other is answered as a duplicate.
type Occur struct {
	// Schedule, Revision and Through are those of that state.
	Schedule string
	Revision uint64
	Through  sat.Time
	// Missed counts the next occurrences that are too late to publish. The last of them is at LastMissed.
	Missed     int64
	LastMissed sat.Time
	// At is the occurrence after those, and Message what it publishes. At is zero if none is to be yet.
	At      sat.Time
	Message Message
}

func (*Occur) kind() kind { return kindOccur }

// Code lists the logged fields.
func (o *Occur) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.String(c, &o.Schedule)
	codec.Int(c, &o.Revision)
	o.Through.Code(c)
	codec.Int(c, &o.Missed)
	o.LastMissed.Code(c)
	o.At.Code(c)
	o.Message.Code(c)
}

func (o *Occur) apply(m *Machine, from Address) {
	answer := o.decide(m, from.Owner)
	answer.To = from
	m.effects.answer(answer)
}

func (o *Occur) decide(m *Machine, owner uint64) Answer {
	s := m.schedules.Peek(o.Schedule)
	if s == nil || s.Revision != o.Revision || s.Through != o.Through {
		return Answer{Outcome: Outcome{Duplicate: true}}
	}
	if sat.Latest(o.At, o.LastMissed).After(m.env.Now) { // proposed by a former leader, whose clock was ahead
		return Answer{Outcome: Outcome{Refusal: refusal.NotNow("the occurrence is not due yet")}}
	}
	s = m.schedules.Edit(o.Schedule)
	if o.Missed > 0 && o.LastMissed.After(s.Through) {
		s.miss(o.Missed)
		s.Through = o.LastMissed
	}
	if !o.At.After(s.Through) {
		return Answer{}
	}
	m.effects.Work.items++
	publish := Publish{User: "schedule:" + o.Schedule, Messages: []Message{o.Message}}
	answer := publish.decide(m, owner)
	switch refused := answer.Refusal; {
	case refused != nil:
		s.Refusal, s.Blocked = ScheduleRefusal{m.env.Now, refused.Code, refused.Limit, refused.Key}, true
	case !answer.Blocked:
		s.Published++
		s.Through, s.Last, s.LastID, s.Blocked = o.At, o.At, answer.ID, false
	}
	return answer
}

// Schedules returns the state of each, in the order of their names. The list stays good.
func (v View) Schedules() []ScheduleState {
	all := make([]ScheduleState, 0, v.m.schedules.Len())
	for _, s := range v.m.schedules.Sorted() {
		all = append(all, *s)
	}
	return all
}

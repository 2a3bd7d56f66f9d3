package fsm_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/testkit"
)

var scheduleGenerators = []generator{{2, (*world).changeSchedule}, {3, (*world).occur}}

func (w *world) changeSchedule(uint64) fsm.Command {
	name := value(w, among("s", "s", "r"), string(longestName))
	if w.oneIn(6) {
		return w.change(policy.Change{DeleteSchedules: among(name)})
	}
	s := policy.Schedule{Queue: new("a"), Body: new(pick(w, "x", "y"))}
	if w.oneIn(3) {
		s.Cron = new("@hourly")
	} else {
		s.Every = new(policy.Duration(time.Second))
	}
	return w.change(policy.Change{Set: policy.Document{Schedules: map[string]policy.Schedule{name: s}}})
}

// occur is mostly for a schedule as it stands, and sometimes as a former leader knew it.
func (w *world) occur(uint64) fsm.Command {
	s := fsm.ScheduleState{Name: "gone"}
	if all := w.view().Schedules(); len(all) > 0 {
		s = pick(w, all...)
	}
	m := message.Message{To: w.plainQueue(), Key: value(w, among("", "1"), longestKey), TTL: w.delay(0, 0, time.Second)}
	if w.oneIn(3) {
		m.To, m.Topic = pick(w, w.topics...), true
	}
	o := &fsm.Occur{
		Schedule: s.Name, Revision: s.Revision - pick[uint64](w, 0, 0, 0, 1), Through: s.Through,
		At: pick(w, sat.At(w.now), sat.At(w.now), s.Through.Add(time.Second), sat.Time{}), Message: logged(m),
	}
	if w.oneIn(3) {
		o.Missed, o.LastMissed = value(w, among[int64](1, 100), math.MaxInt64), s.Through.Add(time.Millisecond)
	}
	return o
}

func TestNoLogOfSchedulesStopsOrStallsTheMachine(t *testing.T) {
	forSeeds(t, 4, func(tr *trial) {
		w := newWorld(tr)
		w.mix = append(w.mix, slices.Repeat(scheduleGenerators, 30)...)
		w.run(w.owners[0], &fsm.RaiseLevel{Level: codec.Latest})
		w.wander(60)
		w.finish()
	})
}

const ticking = `schedules: {tick: {every: 1s, queue: q}}`

// awaited is the next occurrence of ticking.
func awaited(s *scale) *fsm.Occur {
	state := s.View().Schedules()[0]
	return &fsm.Occur{Schedule: state.Name, Revision: state.Revision, Through: state.Through, At: state.Through.Add(time.Second), Message: newMessage("q", "tick")}
}

func TestAnOccurrenceIsPublishedOnceAndNeverEarly(t *testing.T) {
	s := scaleOn(t, newReplica(t), 0)
	s.run(setPolicy(t, ticking))
	first := awaited(s)
	testkit.Equal(t, "the answer before its time", s.apply(s.clock, nil, batch(1, 0, first)).Answers[0].Refusal.Code, refusal.Unavailable)

	s.wait(time.Minute)
	s.run(first, first)
	s.restore()
	s.run(setPolicy(t, ticking), first)
	testkit.Equal(t, "messages", len(s.walk("q")), 1)
	s.run(awaited(s))
	state := s.View().Schedules()[0]
	testkit.Equal(t, "published", state.Published, 2)
	testkit.Equal(t, "the last message", state.LastID, s.walk("q")[1].Ref.ID)
}

func TestAnOccurrenceOfFormerSettingsIsNotPublished(t *testing.T) {
	for name, policies := range map[string][]string{
		"removed":     {`{}`},
		"added again": {`{}`, ticking},
		"a new body":  {`schedules: {tick: {every: 1s, queue: q, body: b}}`},
		"new times":   {`schedules: {tick: {every: 2s, queue: q}}`},
	} {
		s := scaleOn(t, newReplica(t), 0)
		s.run(setPolicy(t, ticking))
		stale := awaited(s)
		for _, yaml := range policies {
			s.run(setPolicy(t, yaml))
		}
		s.wait(time.Minute)
		s.run(stale)
		if _, exists := s.View().Queue("q"); exists {
			t.Errorf("%s: it was published", name)
		}
	}
}

func TestATemplateBeginsToExpandWithItsLevel(t *testing.T) {
	r := newReplica(t)
	defer r.close()
	// As the first release logged it.
	logged := &fsm.ChangePolicy{Change: []byte(`{"set":{"queues":{"q":{"dead_letter":"DLQ.{queue}"}}}}`)}
	shortLived := &fsm.Publish{Messages: []fsm.Message{newMessage("q", "a")}}
	shortLived.Messages[0].TTL = time.Second
	for _, first := range []fsm.Command{logged, &fsm.RaiseLevel{Level: codec.Stepwise}} {
		r.apply(r.now(), nil, batch(1, 0, first, shortLived))
		r.apply(r.now()+int64(time.Minute), nil)
	}
	testkit.Equal(t, "dead letters from before", len(r.walk("DLQ.{queue}")), 1)
	testkit.Equal(t, "dead letters from after", len(r.walk("DLQ.q")), 1)
	testkit.Equal(t, "what a reader is told", r.View().PolicyOf("q").DeadLetter, "DLQ.q")
}

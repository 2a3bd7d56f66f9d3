package observe

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

const (
	// lanesPerLook are read in one hold of the replica's lock, and leasesPerLook for one queue.
	lanesPerLook  = 256
	leasesPerLook = 16384
	// surveyTime bounds one request's search of lanes, or of breakers.
	surveyTime = time.Second
)

// laneSurvey finds a queue's longest lanes and its oldest messages, a look at a time.
type laneSurvey struct {
	name destination.Name
	// likely keys are read first, and those from next on are listed after them.
	likely []queue.Key
	next   queue.Key
	// read has the likely keys that have been read.
	read map[queue.Key]bool
	done bool

	// paused is sorted. Its lanes count towards held, and the others towards free.
	paused        []queue.Key
	free, held    laneSummary
	oldestUnacked *queue.Ref
}

type laneSummary struct {
	lanes    int
	messages int64
	longest  []queue.LaneStats
	oldest   *queue.Ref
}

func (s *laneSummary) add(lane queue.LaneStats) {
	s.lanes, s.messages = s.lanes+1, s.messages+lane.Length
	s.oldest = older(s.oldest, &lane.Oldest)
	if len(s.longest) < shownKeys || lane.Length > s.longest[shownKeys-1].Length {
		s.longest = append(s.longest, lane)
		slices.SortStableFunc(s.longest, func(a, b queue.LaneStats) int { return cmp.Compare(b.Length, a.Length) })
		s.longest = s.longest[:min(len(s.longest), shownKeys)]
	}
}

// older takes nil for no message.
func older(a, b *queue.Ref) *queue.Ref {
	if a == nil || b != nil && b.OlderThan(a) {
		return b
	}
	return a
}

func newLaneSurvey(name destination.Name) *laneSurvey {
	return &laneSurvey{name: name, likely: []queue.Key{""}, read: map[queue.Key]bool{}}
}

func (s *laneSurvey) isPaused(key queue.Key) bool {
	_, paused := slices.BinarySearch(s.paused, key)
	return paused
}

// laneLook is what one hold of the lock shows.
type laneLook struct {
	lanes   []queue.LaneStats
	unacked *queue.Ref
	last    bool
}

// look changes nothing, as it may be repeated. The leases are read first and last, so that a message
// which moves between a lane and a consumer meanwhile is seen in one of them.
func (s *laneSurvey) look(state fsm.View) (l laneLook) {
	q, exists := state.Queue(s.name)
	if !exists {
		return laneLook{last: true}
	}
	keys := s.likely[:min(len(s.likely), lanesPerLook)]
	if len(keys) == 0 {
		keys = q.Keys(s.next, lanesPerLook)
		l.last = len(keys) < lanesPerLook
	}
	unseen := q.Ready()
	for _, key := range keys {
		l.lanes = append(l.lanes, q.Lane(key))
		unseen -= l.lanes[len(l.lanes)-1].Length
	}
	if l.last = l.last || unseen == 0; l.last || len(s.read) == 0 {
		if ref, found := q.OldestUnacked(leasesPerLook); found {
			l.unacked = &ref
		}
	}
	return l
}

func (s *laneSurvey) take(l laneLook) {
	s.done, s.oldestUnacked = l.last, older(s.oldestUnacked, l.unacked)
	for _, lane := range l.lanes {
		switch {
		case lane.Length == 0 || s.read[lane.Key]:
		case s.isPaused(lane.Key):
			s.held.add(lane)
		default:
			s.free.add(lane)
		}
		if len(s.likely) > 0 {
			s.read[lane.Key], s.likely = true, s.likely[1:]
		} else {
			s.next = lane.Key + "\x00"
		}
	}
}

// surveyLanes tries the likely keys first: none, those being worked on and those that are paused. Their
// lanes usually hold all that is ready. It may return a survey that is not done.
func (o *Observer) surveyLanes(ctx context.Context, name destination.Name) (*laneSurvey, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	s := newLaneSurvey(name)
	err := o.replica.Read(func(state fsm.View) error {
		if q, exists := state.Queue(name); exists {
			s.paused = q.PausedKeys()
			for _, held := range q.OldestLeases(lanesPerLook - 1) {
				s.likely = append(s.likely, held.Key)
			}
		}
		return nil
	})
	s.likely = slices.Compact(slices.Sorted(slices.Values(append(s.likely, s.paused...))))
	for err == nil && !s.done && (ctx.Err() == nil || len(s.likely) > 0) {
		var l laneLook
		err = o.replica.Read(func(state fsm.View) error {
			l = s.look(state)
			return nil
		})
		s.take(l)
	}
	return s, err
}

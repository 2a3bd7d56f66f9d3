package observe

import (
	"cmp"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

const (
	// lanesPerLook are read in one hold of the replica's lock, and surveyedLanes in all. Beyond that
	// many keys, the longest lane and the oldest message are those of the part that was read.
	lanesPerLook  = 256
	surveyedLanes = 64 * lanesPerLook
)

// laneSurvey finds a queue's longest lanes and its oldest ready message.
type laneSurvey struct {
	longest []queue.LaneStats
	oldest  *queue.Ref
	seen    map[queue.Key]bool
	// unseen counts the ready messages that lie in other lanes.
	unseen int64
}

func (s *laneSurvey) add(lane queue.LaneStats) {
	if s.seen[lane.Key] || lane.Length == 0 {
		return
	}
	s.seen[lane.Key] = true
	s.unseen -= lane.Length
	if s.oldest == nil || lane.Oldest.Published.Before(s.oldest.Published) {
		s.oldest = &lane.Oldest
	}
	if len(s.longest) < shownKeys || lane.Length > s.longest[shownKeys-1].Length {
		s.longest = append(s.longest, lane)
		slices.SortStableFunc(s.longest, func(a, b queue.LaneStats) int { return cmp.Compare(b.Length, a.Length) })
		s.longest = s.longest[:min(len(s.longest), shownKeys)]
	}
}

// surveyLanes tries the likely keys first: none, and those being worked on. Their lanes usually hold
// all that is ready.
func (o *Observer) surveyLanes(name destination.Name) (*laneSurvey, error) {
	s := &laneSurvey{seen: map[queue.Key]bool{}}
	keys, err := o.readLanes(name, s, func(q queue.View) []queue.Key {
		s.unseen = q.Ready()
		likely := []queue.Key{""}
		for _, held := range q.OldestLeases(lanesPerLook) {
			likely = append(likely, held.Key)
		}
		return likely
	})
	var from queue.Key
	for read := 0; err == nil && len(keys) > 0 && s.unseen > 0 && read < surveyedLanes; read += len(keys) {
		if read > 0 {
			from = keys[len(keys)-1] + "\x00"
		}
		keys, err = o.readLanes(name, s, func(q queue.View) []queue.Key { return q.Keys(from, lanesPerLook) })
	}
	return s, err
}

// readLanes adds the lanes of some keys to s, and returns those keys.
func (o *Observer) readLanes(name destination.Name, s *laneSurvey, list func(queue.View) []queue.Key) (keys []queue.Key, err error) {
	var lanes []queue.LaneStats
	err = o.replica.Read(func(state fsm.View) error {
		keys, lanes = nil, lanes[:0]
		if q, exists := state.Queue(name); exists {
			keys = list(q)
			for _, key := range keys {
				lanes = append(lanes, q.Lane(key))
			}
		}
		return nil
	})
	for _, lane := range lanes {
		s.add(lane)
	}
	return keys, err
}

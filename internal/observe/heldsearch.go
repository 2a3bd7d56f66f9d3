package observe

import (
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

// heldParts says where a queue may have messages that a quota holds back.
type heldParts struct{ lanes, retries bool }

// heldSearch counts them by quota in one queue, a step at a time, and then begins again.
type heldSearch struct {
	name    destination.Name
	parts   heldParts
	stepped uint64
	// spared says that counted is up to date without a search.
	spared bool
	// counted is the outcome of the last round, and counting that of the present one so far.
	counted, counting map[string]int64

	left  heldParts
	next  queue.Key
	aside *asideSurvey
}

func (s *heldSearch) step(r *replica.Replica) (done bool, err error) {
	if s.left == (heldParts{}) {
		s.left, s.next, s.aside, s.counting = s.parts, "", newAsideSurvey(s.name), map[string]int64{}
	}
	if s.left.lanes {
		err = s.stepLanes(r)
	} else if err = s.aside.step(r); s.aside.done {
		for g, messages := range s.aside.byGate {
			s.counting[g.quota] += messages
		}
		s.left.retries = false
	}
	if done = s.left == (heldParts{}); done {
		s.counted = s.counting
	}
	return done, err
}

func (s *heldSearch) stepLanes(r *replica.Replica) error {
	var keys []queue.Key
	found := map[string]int64{}
	err := r.Read(func(state fsm.View) error {
		keys = nil
		clear(found)
		if q, exists := state.Queue(s.name); exists {
			keys = q.Keys(s.next, lanesPerLook)
			for _, key := range keys {
				lane := q.Lane(key)
				found[s.quotaOf(state, q, &lane, r.Now())] += lane.Length
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for quota, messages := range found {
		s.counting[quota] += messages
	}
	if s.left.lanes = len(keys) == lanesPerLook; s.left.lanes {
		s.next = keys[len(keys)-1] + "\x00"
	}
	return nil
}

// quotaOf names the quota that a lane waits for, if it waits for one. A lane knows only for how long, so
// the counters decide where there is a choice.
func (s *heldSearch) quotaOf(state fsm.View, q queue.View, lane *queue.LaneStats, now int64) string {
	if lane.Length == 0 || lane.Paused || !lane.PutOffUntil.IsZero() {
		return ""
	}
	if lane.ThrottledUntil.IsZero() {
		if wait, _ := q.Waiting(); !wait.PerKey || !lane.Busy && !lane.Parked {
			return wait.Quota
		}
		return ""
	}
	keyed := slices.DeleteFunc(gatesOf(state, s.name, lane.Oldest.RetryOrigin()), func(g gate) bool { return !g.perKey })
	if len(keyed) == 1 {
		return keyed[0].quota
	}
	for _, g := range keyed {
		if shut, _ := g.shut(state, lane.Key, lane.Oldest.Size, now); shut {
			return g.quota
		}
	}
	return ""
}

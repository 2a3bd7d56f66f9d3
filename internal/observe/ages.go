package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

const (
	// queuesPerLook is how many queues are read in one hold of the replica's lock. To list one's keys
	// counts as listingWeight of them.
	queuesPerLook = 128
	listingWeight = 32
	// ageTrusted is how long a queue with the same figures is taken to be the same queue, and no namesake.
	ageTrusted = 5 * time.Minute
)

// ages finds the oldest message of each queue. An index by age would answer at once, but every publish
// and ack would pay for it. So this reads the heads of the lanes, of those queues alone that have changed.
type ages struct {
	replica *replica.Replica
	queues  map[destination.Name]*queueAge
	// looks counts them all, so that the queue which has waited longest for one can go first.
	looks uint64
}

type queueAge struct {
	// since is when its oldest message began to wait, or 0.
	since int64
	// survey is nil unless one is under way. The latest began at a time, when the queue had these figures.
	survey  *laneSurvey
	began   int64
	figures figures
	looked  uint64
}

// figures change whenever the oldest message does.
type figures struct {
	counts                   queue.Counts
	ready, unacked, arriving int64
}

func (as *ages) measure(ctx context.Context) (map[string]explain.Seconds, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	waiting := as.review()
	for len(waiting) > 0 && ctx.Err() == nil {
		n := 0
		for weight := 0; n < len(waiting) && weight < queuesPerLook; n++ {
			weight += waiting[n].weight()
		}
		unfinished, err := as.look(waiting[:n])
		if err != nil {
			return nil, err
		}
		waiting = append(waiting[n:], unfinished...)
	}
	oldest, now := make(map[string]explain.Seconds, len(as.queues)), as.replica.Group().Now()
	for name, q := range as.queues {
		if q.since != 0 {
			oldest[string(name)] = age(q.since, now)
		}
	}
	return oldest, nil
}

// review starts a survey of each queue that needs one, and returns all that have one under way.
func (as *ages) review() []*queueAge {
	as.replica.Lock()
	all, now := as.replica.State().Queues(), as.replica.Now()
	as.replica.Unlock()
	known := as.queues
	as.queues = make(map[destination.Name]*queueAge, len(known))
	for stats := range all {
		if stats.Ready+stats.Unacked == 0 {
			continue
		}
		q, present := cmp.Or(known[stats.Name], new(queueAge)), figures{stats.Counts, stats.Ready, stats.Unacked, stats.Arriving}
		if q.survey == nil && (q.figures != present || now-q.began > int64(ageTrusted)) {
			q.survey, q.began, q.figures = newLaneSurvey(stats.Name), now, present
		}
		as.queues[stats.Name] = q
	}
	waiting := slices.DeleteFunc(slices.Collect(maps.Values(as.queues)), func(q *queueAge) bool { return q.survey == nil })
	slices.SortFunc(waiting, func(a, b *queueAge) int { return cmp.Compare(a.looked, b.looked) })
	return waiting
}

func (q *queueAge) weight() int {
	leases := int(min(q.figures.unacked, leasesPerLook)) * queuesPerLook / leasesPerLook
	if len(q.survey.likely) > 0 {
		return 1 + leases
	}
	return listingWeight + leases
}

// look takes a step in each of some surveys.
func (as *ages) look(queues []*queueAge) (unfinished []*queueAge, _ error) {
	looks, arriving := make([]laneLook, len(queues)), make([][]queue.Held, len(queues))
	err := as.replica.Read(func(state fsm.View) error {
		for i, q := range queues {
			looks[i], arriving[i] = q.survey.look(state), state.Arriving(q.survey.name, 1)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	as.looks++
	for i, q := range queues {
		s := q.survey
		s.take(looks[i])
		oldest := older(s.free.oldest, s.oldestUnacked)
		if first := arriving[i]; len(first) > 0 && first[0].State == queue.Ready {
			oldest = older(oldest, &first[0].Ref)
		}
		if q.looked = as.looks; s.done {
			q.since, q.survey = 0, nil
		} else {
			unfinished = append(unfinished, q)
		}
		if oldest != nil && (q.since == 0 || oldest.WaitingSince().Nanos() < q.since) {
			q.since = oldest.WaitingSince().Nanos()
		}
	}
	return unfinished, nil
}

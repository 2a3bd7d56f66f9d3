package scheduler

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

const (
	// lookEvery is how soon a node notices that it leads, or that an operator has resumed the jobs.
	lookEvery = time.Second
	// A lane that has to wait is tried again after a pause that doubles up to lookEvery.
	firstPause = 20 * time.Millisecond
	// lanesPerLook bounds one hold of the replica's lock.
	lanesPerLook = 128
	// These two bound the jobs that are in the log at once, but for one lane's batch.
	flightJobs  = 2 * fsm.MaxFirings
	flightBytes = 2 * batchBytes
)

// Run fires the jobs that are due while the node leads, until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	r := runner{Scheduler: s, stalls: map[queue.Key]*stall{}}
	for ctx.Err() == nil {
		select {
		case <-time.After(r.round(ctx)):
		case <-s.wake:
		case <-ctx.Done():
		}
	}
}

// runner keeps nothing that a new leader needs.
type runner struct {
	*Scheduler
	stalls map[queue.Key]*stall

	// The rest lasts for one round. Flight has been readied, and is yet to be proposed.
	flight      []fsm.Command
	jobs, bytes int
	progressed  bool
}

// stall is a lane whose first job has to wait.
type stall struct {
	since, until time.Time
	pause        time.Duration
	logged       bool
}

// round gives each lane one batch, and says how long to wait for the next round.
func (r *runner) round(ctx context.Context) (wait time.Duration) {
	if !r.replica.Group().IsLeader() || r.replica.Unready(0) != nil {
		clear(r.stalls)
		return lookEvery
	}
	r.progressed = false
	stalled := map[queue.Key]bool{}
	for key := range r.dueLanes {
		if stall := r.stalls[key]; stall == nil || !time.Now().Before(stall.until) {
			r.ready(key)
		}
		if r.stalls[key] != nil {
			stalled[key] = true
		}
		if r.jobs >= flightJobs || r.bytes >= flightBytes {
			r.propose(ctx)
		}
	}
	maps.DeleteFunc(r.stalls, func(key queue.Key, s *stall) bool { return !stalled[key] && !time.Now().Before(s.until) })
	if r.propose(ctx); r.progressed {
		return 0
	}
	wait = lookEvery
	for _, stall := range r.stalls {
		wait = min(wait, time.Until(stall.until))
	}
	return max(wait, firstPause) // a lane whose proposal got no answer is still overdue
}

// dueLanes yields the keys that have jobs due, and that no operator has paused.
func (r *runner) dueLanes(yield func(queue.Key) bool) {
	for from, more := queue.Key(""), true; more; {
		var keys, due []queue.Key
		err := r.replica.Read(func(state fsm.View) error {
			keys, due = nil, nil
			if jobs, exists := state.Queue(destination.Jobs); exists && jobs.Ready() > 0 && !jobs.Stats().Paused {
				keys = jobs.Keys(from, lanesPerLook)
				for _, key := range keys {
					if lane := jobs.Lane(key); lane.Length > 0 && !lane.Paused {
						due = append(due, key)
					}
				}
			}
			return nil
		})
		for _, key := range due {
			if !yield(key) {
				return
			}
		}
		if more = err == nil && len(keys) == lanesPerLook; more {
			from = keys[len(keys)-1] + "\x00"
		}
	}
}

// ready adds the first jobs of a lane to the flight. A lane that was stalled costs no entry until its first job has room.
func (r *runner) ready(key queue.Key) {
	if r.stalls[key] != nil {
		if err := r.hindrance(key); err != nil {
			r.stall(key, err)
			return
		}
	}
	firings, _, err := r.firings(key, fsm.MaxFirings)
	if len(firings) == 0 {
		r.stall(key, err)
		return
	}
	r.flight, r.jobs = append(r.flight, &fsm.Fire{Queue: destination.Jobs, Firings: firings}), r.jobs+len(firings)
	for i := range firings {
		r.bytes += len(firings[i].Messages) * int(firings[i].Messages[0].Size.Int64())
	}
}

func (r *runner) hindrance(key queue.Key) error {
	firings, jobs, err := r.firings(key, 1)
	if len(firings) == 0 {
		return err
	}
	return r.replica.Read(func(state fsm.View) error {
		return state.Hindrance(&firings[0], &jobs[0].Ref, r.replica.Now(), r.replica.Proposals().Owner()).OrNil()
	})
}

// firings works out those of a lane's first jobs, up to one that cannot be read. The error says why that is.
func (r *runner) firings(key queue.Key, limit int) (firings []fsm.Firing, jobs []fsm.Located, err error) {
	jobs, now, err := r.firstOf(key, limit)
	if err != nil {
		return nil, nil, err
	}
	var refused *refusal.Error
	err = r.load(jobs, func(i int, d *message.Delivery) {
		if i > len(firings) {
			return
		}
		job := jmsmodel.JobOf(d)
		var messages []message.Message
		var next time.Time
		if messages, next, refused = job.Fire(now); refused != nil {
			return
		}
		firing := fsm.Firing{Scheduled: jobs[i].Position(), User: job.Sender, Messages: make([]fsm.Message, len(messages))}
		for i := range messages {
			firing.Messages[i].Set(&messages[i])
		}
		if !next.IsZero() {
			firing.Next = sat.At(next.UnixNano())
		}
		firings = append(firings, firing)
	})
	if err == nil {
		err = refused.OrNil()
	}
	r.route(firings)
	return firings, jobs, err
}

// firstOf locates the first jobs of a lane, and reads log time.
func (r *runner) firstOf(key queue.Key, limit int) (found []fsm.Located, now time.Time, err error) {
	copies := int64(strings.Count(string(key), ",") + 1)
	err = r.replica.Read(func(state fsm.View) error {
		found, now = nil, time.Unix(0, r.replica.Now())
		jobs, exists := state.Queue(destination.Jobs)
		walk, room := queue.Scope{States: []queue.State{queue.Ready}, Key: &key}.Walk(nil), int64(batchBytes)
		for exists && len(found) == 0 && !walk.Done() && !jobs.Missed() {
			for _, held := range walk.Step(jobs) {
				if room -= copies * held.Ref.Size.Int64(); len(found) == 0 || room >= 0 && int(copies)*len(found) < limit {
					found = append(found, state.Locate(held))
				}
			}
		}
		return nil
	})
	return found, now, err
}

// route does for the messages what a node does for any publish: it runs the selectors of routes, and takes their keys.
func (r *runner) route(firings []fsm.Firing) {
	var messages []*fsm.Message
	var trials []fsm.Trial
	r.replica.Lock()
	for _, firing := range firings {
		for i := range firing.Messages {
			messages, trials = append(messages, &firing.Messages[i]), append(trials, r.replica.State().Trial(&firing.Messages[i]))
		}
	}
	r.replica.Unlock()
	for i, trial := range trials {
		trial.Run(messages[i], jmsmodel.Published)
	}
	r.replica.Lock()
	defer r.replica.Unlock()
	for _, m := range messages {
		keyed := *m
		if keyed.KeyBy(r.replica.State().KeyHeader(m)); len(keyed.Key) <= message.MaxKey { // nobody is left to refuse
			*m = keyed
		}
	}
}

func (r *runner) propose(ctx context.Context) {
	answers, _ := r.replica.Submit(ctx, r.flight...) // with none, the node is stopping
	for i, answer := range answers {
		key := r.flight[i].(*fsm.Fire).Firings[0].Scheduled.Key
		if answer.Moved > 0 {
			r.progressed = true
			delete(r.stalls, key)
		}
		if answer.Moved == 0 || answer.Refusal != nil {
			r.stall(key, answer.Refusal.OrNil())
		}
	}
	r.flight, r.jobs, r.bytes = nil, 0, 0
}

// stall has a lane wait. It logs the cause once, if that lasts.
func (r *runner) stall(key queue.Key, cause error) {
	s := r.stalls[key]
	if s == nil {
		s = &stall{since: time.Now()}
		r.stalls[key] = s
	}
	s.pause = min(max(2*s.pause, firstPause), lookEvery)
	s.until = time.Now().Add(s.pause)
	if cause != nil && !s.logged && time.Since(s.since) > lookEvery {
		s.logged = true
		r.logger.Warn("scheduled messages are due, and wait for their destination", "destination", string(key), "error", cause)
	}
}

package schedule

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
)

// lookEvery is how soon a node notices a new schedule, or that it leads.
const lookEvery = time.Second

// Run publishes what falls due while the node leads, until ctx ends.
func Run(ctx context.Context, r *replica.Replica, logger *slog.Logger) {
	run := runner{replica: r, logger: logger, plans: map[string]*plan{}, zonesRead: map[string]bool{}}
	for ctx.Err() == nil {
		select {
		case <-time.After(run.round(ctx)):
		case <-ctx.Done():
		}
	}
}

type runner struct {
	replica *replica.Replica
	logger  *slog.Logger
	plans   map[string]*plan
	// zonesRead names the quotas' time zones that this node has compared with its own data.
	zonesRead map[string]bool
}

// round moves each schedule that is due on by one command, and says how long to wait for the next round.
// The bound on the policy's size is therefore one on what is in flight.
func (r *runner) round(ctx context.Context) (wait time.Duration) {
	if !r.replica.Group().IsLeader() || r.replica.Unready(0) != nil {
		return lookEvery
	}
	r.replica.Lock()
	doc, states, now := r.replica.State().Policy(), r.replica.State().Schedules(), time.Unix(0, r.replica.Now())
	r.replica.Unlock()

	r.renewZones()
	maps.DeleteFunc(r.plans, func(name string, _ *plan) bool {
		_, exists := doc.Schedules[name]
		return !exists
	})
	var commands []*fsm.Occur
	wait = lookEvery
	for i := range states {
		state := &states[i]
		p := r.planFor(state, doc)
		switch due := p.due(state); {
		case due.IsZero() || ctx.Err() != nil:
		case due.After(now):
			wait = min(wait, due.Sub(now))
		default:
			commands = append(commands, r.try(p.occur(state.Name, now)))
		}
	}
	if len(commands) == 0 {
		return wait
	}
	r.propose(ctx, commands, now)
	return 0
}

func (r *runner) planFor(state *fsm.ScheduleState, doc *policy.Document) *plan {
	p := r.plans[state.Name]
	if p == nil || p.revision != state.Revision {
		p = &plan{revision: state.Revision, settings: doc.Schedules[state.Name]}
		r.plans[state.Name] = p
		var err error
		if p.times, err = p.settings.Timetable(); err != nil {
			r.logger.Error("a schedule does not run while this node leads", "schedule", state.Name, "error", err)
		}
	}
	return p
}

// try runs the selectors that an occurrence's message may meet.
func (r *runner) try(o *fsm.Occur) *fsm.Occur {
	r.replica.Lock()
	trial := r.replica.State().Trial(&o.Message)
	r.replica.Unlock()
	trial.Run(&o.Message, jmsmodel.Published)
	return o
}

// propose returns once every command has its answer.
func (r *runner) propose(ctx context.Context, commands []*fsm.Occur, now time.Time) {
	type result struct {
		command *fsm.Occur
		outcome fsm.Outcome
	}
	results := make(chan result, len(commands))
	r.replica.Lock()
	for _, command := range commands {
		command.Message.KeyBy(r.replica.State().KeyHeader(&command.Message))
		answered := replica.OnAnswer(func(a *fsm.Answer) { results <- result{command, a.Outcome} })
		if r.replica.Proposals().Propose(command, answered) == 0 {
			results <- result{command, fsm.Outcome{Refusal: refusal.NotNow("this node has lost touch with the cluster")}}
		}
	}
	r.replica.Unlock()
	for range commands {
		select {
		case got := <-results:
			r.conclude(got.command, got.outcome, now)
		case <-ctx.Done():
			return
		}
	}
}

// conclude logs a run of refusals once, with what is missed meanwhile left to the schedule's counts.
func (r *runner) conclude(command *fsm.Occur, outcome fsm.Outcome, now time.Time) {
	p := r.plans[command.Schedule]
	if outcome.Refusal != nil {
		if p.backoff == 0 {
			r.logger.Warn("a schedule cannot publish, and keeps trying", "schedule", command.Schedule, "error", outcome.Refusal)
		}
		p.putOff(now)
		return
	}
	if p.backoff = 0; command.Missed > 0 && !outcome.Duplicate {
		r.logger.Warn("a schedule missed occurrences", "schedule", command.Schedule, "count", command.Missed)
	}
}

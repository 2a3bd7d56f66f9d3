package operation

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/search"
)

// leadEvery is how often a node asks whether it has become the leader, or tries again after a failure.
const leadEvery = 200 * time.Millisecond

// Runner gives each operation a worker while its node leads.
type Runner struct {
	replica  *replica.Replica
	searcher *search.Searcher
	logger   *slog.Logger
	wake     chan struct{}
	// turn has a token while a batch is in the log, so that an entry has one at most.
	turn chan struct{}
	// These two are under the replica's lock. Workers are by their operations' numbers, and changed is closed
	// as an operation begins or ends.
	workers map[uint64]*worker
	changed chan struct{}
}

// NewRunner returns the runner of a replica that has not started.
func NewRunner(r *replica.Replica, searcher *search.Searcher, logger *slog.Logger) *Runner {
	runner := &Runner{
		replica: r, searcher: searcher, logger: logger,
		wake: make(chan struct{}, 1), turn: make(chan struct{}, 1), workers: map[uint64]*worker{}, changed: make(chan struct{}),
	}
	r.Watch(replica.Hooks{AfterAnswers: runner.follow})
	return runner
}

func (r *Runner) follow(effects *fsm.Effects) {
	for i := 0; i < len(effects.Shifts) && len(r.workers) > 0; i++ {
		for _, w := range r.workers {
			w.follow(&effects.Shifts[i])
		}
	}
	if !effects.OperationsChanged {
		return
	}
	close(r.changed)
	r.changed = make(chan struct{})
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Await returns an operation once it has ended, or as it stands when ctx does. It reports false for one that is not known.
func (r *Runner) Await(ctx context.Context, name string) (o fsm.Operation, known bool) {
	for {
		r.replica.Lock()
		o, known = r.replica.State().Operation(name)
		changed := r.changed
		r.replica.Unlock()
		if !known || !o.Running() || ctx.Err() != nil {
			return o, known
		}
		select {
		case <-changed:
		case <-time.After(leadEvery): // a snapshot has no effects
		case <-ctx.Done():
		}
	}
}

// Run returns when ctx has ended, and its workers too.
func (r *Runner) Run(ctx context.Context) {
	var working sync.WaitGroup
	defer working.Wait()
	ticker := time.NewTicker(leadEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
		case <-ticker.C:
		}
		r.staff(ctx, &working)
	}
}

// staff starts the workers that are missing, and stops those that are of no more use.
func (r *Runner) staff(ctx context.Context, working *sync.WaitGroup) {
	leader, _ := r.replica.Group().Leader()
	r.replica.Lock()
	defer r.replica.Unlock()
	state, leads := r.replica.State(), leader == r.replica.Name()
	for _, w := range r.workers {
		if o, _ := state.Operation(w.Name); !leads || o.Number != w.Number || !o.Running() {
			w.stop()
		}
	}
	for _, name := range state.RunningOperations() {
		if o, _ := state.Operation(name); leads && r.workers[o.Number] == nil {
			r.start(ctx, working, &o)
		}
	}
}

func (r *Runner) start(ctx context.Context, working *sync.WaitGroup, o *fsm.Operation) {
	p, err := newPlan(o)
	if err != nil { // a node of another release let it in
		r.replica.Proposals().Propose(&fsm.AdvanceOperation{Name: o.Name, Number: o.Number, Stop: refusal.BadRequest}, nil)
		return
	}
	ctx, stop := context.WithCancel(ctx)
	w := &worker{runner: r, plan: p, stop: stop}
	r.workers[o.Number] = w
	working.Go(func() {
		defer stop()
		if err := w.run(ctx); err != nil && ctx.Err() == nil && refusal.CodeOf(err) != refusal.NotFound {
			r.logger.Warn("an operation is interrupted, and will go on", "operation", o.Name, "error", err)
		}
		r.replica.Lock()
		defer r.replica.Unlock()
		delete(r.workers, o.Number)
	})
}

// propose waits for its turn, and then for the answer.
func (r *Runner) propose(ctx context.Context, command *fsm.AdvanceOperation) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	answered := make(chan *refusal.Error, 1)
	r.replica.Lock()
	ticket := r.replica.Proposals().Propose(command, replica.OnAnswer(func(a *fsm.Answer) { answered <- a.Refusal }))
	r.replica.Unlock()
	if ticket == 0 {
		return refusal.NotNow("this node is still joining the cluster")
	}
	select {
	case refused := <-answered:
		return refused.OrNil()
	case <-ctx.Done():
		return ctx.Err()
	}
}

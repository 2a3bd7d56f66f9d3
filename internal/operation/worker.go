package operation

import (
	"context"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/periodic"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

const (
	// maxShifted bounds the messages that have moved and are yet to be looked at. Beyond it the search starts
	// over, at most maxPasses times in all.
	maxShifted = 1 << 15
	maxPasses  = 4
	// maxRounds bounds the looks at what consumers hold, while they keep giving back messages and taking them again.
	maxRounds = 8
	// batchKeyBytes ends a batch sooner if its keys are long.
	batchKeyBytes = 128 << 10
	// progressEvery is how often a search that finds nothing says how far it has come.
	progressEvery = 500 * time.Millisecond
	returnPoll    = 10 * time.Millisecond
)

// worker carries out one operation. Its search alone would miss a message that moves behind it, as when a
// consumer fails one. So it is told of every such move, and looks last at what consumers hold.
type worker struct {
	runner *Runner
	*plan
	stop context.CancelFunc

	passed     fsm.Passed
	examined   int64
	reportedAt time.Time

	// These two are under the replica's lock. Lost says that shifted had no room for some.
	shifted []queue.Held
	lost    bool
}

func (w *worker) follow(shift *fsm.Shift) {
	switch {
	case shift.Queue != w.Queue || !w.query.MayMatch(&shift.Held) || !w.takes(&shift.Held, new(fsm.Passed)):
	case len(w.shifted) < maxShifted:
		w.shifted = append(w.shifted, shift.Held)
	default:
		w.lost = true
	}
}

func (w *worker) run(ctx context.Context) error {
	w.reportedAt = time.Now()
	if !w.runner.searcher.AwaitArrivals(ctx, w.Queue) {
		return ctx.Err()
	}
	for range maxPasses {
		w.runner.replica.Lock()
		w.shifted, w.lost = nil, false
		w.runner.replica.Unlock()
		w.passed, w.examined = fsm.Passed{}, 0
		if err := w.pass(ctx); err != nil {
			return err
		}
		if ended, err := w.finish(ctx); ended || err != nil {
			return err
		}
	}
	return w.advance(ctx, &fsm.AdvanceOperation{Stop: refusal.Overloaded})
}

// pass acts on the matches that no consumer holds.
func (w *worker) pass(ctx context.Context) error {
	s, err := w.runner.searcher.Start(w.query.Within(queue.Ready, queue.Delayed, queue.Acked), nil)
	for err == nil && !s.Done() {
		var found, shifted []fsm.Located
		if found, err = s.Next(ctx); err != nil {
			break
		}
		if shifted, _, err = w.takeShifted(); err != nil {
			break
		}
		w.examined = s.Examined
		if err = w.act(ctx, w.targets(append(found, shifted...), &w.passed)); err == nil && time.Since(w.reportedAt) > progressEvery {
			err = w.advance(ctx, new(fsm.AdvanceOperation))
		}
	}
	return err
}

// finish counts the matches that consumers hold, and ends the operation, unless some moves were lost.
func (w *worker) finish(ctx context.Context) (ended bool, err error) {
	for round := 1; ; round++ {
		passed := w.passed
		if err := w.countHeld(ctx, &passed); err != nil {
			return false, err
		}
		shifted, lost, err := w.takeShifted()
		if err != nil || lost {
			return false, err
		}
		targets := w.targets(shifted, &passed)
		last := len(targets) == 0 || round >= maxRounds
		var final []queue.Position
		if last {
			cut := max(len(targets)-fsm.MaxTargets, 0)
			targets, final = targets[:cut], targets[cut:]
		}
		if err := w.act(ctx, targets); err != nil {
			return false, err
		}
		if last {
			w.passed = passed
			return true, w.advance(ctx, &fsm.AdvanceOperation{Targets: final, Last: true})
		}
	}
}

// countHeld then waits for the leases that have ended, whose messages are not held and have yet to come back.
func (w *worker) countHeld(ctx context.Context, passed *fsm.Passed) error {
	s, err := w.runner.searcher.Start(w.query.Within(queue.Unacked), nil)
	for err == nil && !s.Done() {
		var found []fsm.Located
		found, err = s.Next(ctx)
		w.targets(found, passed)
	}
	if err != nil {
		return err
	}
	r := w.runner.replica
	return periodic.Until(ctx, returnPoll, func() bool {
		r.Lock()
		defer r.Unlock()
		q, exists := r.State().Queue(w.Queue)
		return !exists || q.Returning() == 0
	})
}

// takeShifted returns the matches among those that have moved.
func (w *worker) takeShifted() (found []fsm.Located, lost bool, err error) {
	r := w.runner.replica
	r.Lock()
	for _, held := range w.shifted {
		found = append(found, r.State().Locate(held))
	}
	w.shifted, lost = nil, w.lost
	r.Unlock()
	found, err = w.runner.searcher.Sift(w.query, found)
	return found, lost, err
}

func (w *worker) targets(found []fsm.Located, passed *fsm.Passed) (positions []queue.Position) {
	for i := range found {
		if w.takes(&found[i].Held, passed) {
			positions = append(positions, found[i].Position())
		}
	}
	return positions
}

func (w *worker) act(ctx context.Context, targets []queue.Position) error {
	for len(targets) > 0 {
		n, bytes := 0, 0
		for ; n < min(len(targets), fsm.MaxTargets) && bytes < batchKeyBytes; n++ {
			bytes += len(targets[n].Key)
		}
		if err := w.advance(ctx, &fsm.AdvanceOperation{Targets: targets[:n]}); err != nil {
			return err
		}
		targets = targets[n:]
	}
	return nil
}

func (w *worker) advance(ctx context.Context, command *fsm.AdvanceOperation) error {
	command.Name, command.Number, command.Examined, command.Passed = w.Name, w.Number, w.examined, w.passed
	w.reportedAt = time.Now()
	return w.runner.propose(ctx, command)
}

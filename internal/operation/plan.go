package operation

import (
	"cmp"
	"context"
	"math"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/search"
	"github.com/sluicemq/sluice/queue"
)

// plan says what an operation does with each message that its filter chooses.
type plan struct {
	*fsm.Operation
	query *search.Query
}

func newPlan(o *fsm.Operation) (*plan, error) {
	f, states := &o.Filter, queue.LiveStates()
	switch {
	case o.Verb == fsm.ReplayEach && cmp.Or(f.State, queue.Acked) != queue.Acked:
		return nil, refusal.New(refusal.BadRequest, "a replay is of acked messages, and not of %.40q ones; leave out the state", f.State)
	case o.Verb == fsm.ReplayEach:
		states = []queue.State{queue.Acked}
	case f.State == queue.Acked && o.Verb != fsm.PurgeEach:
		return nil, refusal.New(refusal.BadRequest, "an acked message cannot take part in a %v; bring it back with `sluice queue replay`", o.Verb)
	case f.Since > 0 && f.State != queue.Acked:
		return nil, refusal.New(refusal.BadRequest, "since is for acked messages; choose others by their age with a selector on JMSTimestamp")
	case o.Verb == fsm.PurgeEach && f.Count == 0:
		states = queue.States() // what is purged is to leave the files
	}
	if f.Expired && o.Verb == fsm.PurgeEach {
		return nil, refusal.New(refusal.BadRequest, "a purge takes expired messages anyway; leave out expired")
	}
	query, err := search.Compile(o.Queue, f, states, o.Started)
	return &plan{o, query}, err
}

// Check refuses an operation that could not be carried out.
func Check(start *fsm.StartOperation) error {
	_, err := newPlan(&fsm.Operation{StartOperation: *start})
	return err
}

// isLater reports whether a message came after the operation began. One that it has redriven or replayed may be
// back already, and must not go round for ever.
func (p *plan) isLater(h *queue.Held) bool {
	return h.Ref.ID > p.LastID || h.Ref.MovedAfter(p.Number) || p.Verb == fsm.ReplayEach && h.AckedAfter(p.Number)
}

// takes reports whether a message is to be acted on, and otherwise counts why not.
func (p *plan) takes(h *queue.Held, passed *fsm.Passed) bool {
	revives := p.Verb == fsm.RedriveEach || p.Verb == fsm.MoveEach && !p.To.IsDeadLetter()
	expired := revives && h.Ref.Note.Expired() || p.Verb == fsm.ReplayEach && h.Ref.Expires.DueBy(p.Started)
	switch {
	case p.isLater(h):
	case p.Verb == fsm.RedriveEach && h.Ref.Origin() == "":
		passed.Direct++
	case expired && !p.Filter.Expired && p.Filter.ID == "":
		passed.Expired++
	case h.State == queue.Unacked:
		passed.Held++
	default:
		return true
	}
	return false
}

// DryRun counts what an operation would do if it began now, and changes nothing. It does not ask whether there is room.
func DryRun(ctx context.Context, r *replica.Replica, searcher *search.Searcher, start *fsm.StartOperation) (fsm.Operation, error) {
	o := fsm.Operation{StartOperation: *start, Number: math.MaxUint64}
	err := r.Read(func(state fsm.View) error {
		q, exists := state.Queue(o.Queue)
		if !exists {
			return fsm.NoQueue(o.Queue)
		}
		stats := q.Stats()
		o.Started, o.LastID, o.Total = sat.At(r.Now()), state.LastID(), stats.Held()+stats.Kept
		return nil
	})
	if err != nil {
		return o, err
	}
	p, err := newPlan(&o)
	if err != nil {
		return o, err
	}
	searcher.AwaitArrivals(ctx, o.Queue)
	s, err := searcher.Start(p.query, nil)
	for err == nil && !s.Done() && !o.Counted() {
		var found []fsm.Located
		found, err = s.Next(ctx)
		for i := 0; i < len(found) && !o.Counted(); i++ {
			if p.takes(&found[i].Held, &o.Passed) {
				o.Count(found[i].State)
			}
		}
		o.Examined = s.Examined
	}
	o.Ended = o.Started
	return o, err
}

package observe

import (
	"context"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

// asideSurvey counts the delayed retries that wait for a gate of their origin. Nothing marks one that has
// stepped aside, so it takes those that are due as soon, and whose gate is shut for long.
type asideSurvey struct {
	name   destination.Name
	walk   *queue.Walk
	done   bool
	byGate map[gate]int64
}

func newAsideSurvey(name destination.Name) *asideSurvey {
	return &asideSurvey{name: name, walk: queue.Scope{States: []queue.State{queue.Delayed}}.Walk(nil), byGate: map[gate]int64{}}
}

// step reads twice, as a walk must not be repeated for a counter that was on disk.
func (s *asideSurvey) step(r *replica.Replica) error {
	var delayed []queue.Held
	var horizon int64
	var gone bool
	err := r.Read(func(state fsm.View) error {
		q, exists := state.Queue(s.name)
		if gone = !exists; exists {
			delayed, horizon = s.walk.Step(q), r.Now()+int64(queue.LongestAside(q.Stats().Delayed))
		}
		return nil
	})
	met := len(delayed)
	delayed = slices.DeleteFunc(delayed, func(h queue.Held) bool {
		origin := h.Ref.RetryOrigin()
		return origin == "" || origin == s.name || h.Due.Nanos() > horizon
	})
	if s.done = gone || s.walk.Done() || met > 0 && len(delayed) == 0; err != nil || len(delayed) == 0 {
		return err
	}
	var waits []gate
	err = r.Read(func(state fsm.View) error {
		waits = waits[:0]
		for i := range delayed {
			if g, found := s.gateOf(state, &delayed[i], r.Now()); found {
				waits = append(waits, g)
			}
		}
		return nil
	})
	for _, g := range waits {
		s.byGate[g]++
	}
	return err
}

func (s *asideSurvey) gateOf(state fsm.View, h *queue.Held, now int64) (gate, bool) {
	for _, g := range gatesOf(state, s.name, h.Ref.RetryOrigin()) {
		if g.of == s.name || g.perKey && h.Key != "" {
			continue
		}
		if _, long := g.shut(state, h.Key, h.Ref.Size, now); long {
			return g, true
		}
	}
	return gate{}, false
}

// surveyAside may return the counts of a survey that is not done.
func (o *Observer) surveyAside(ctx context.Context, name destination.Name) (_ map[gate]int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	s := newAsideSurvey(name)
	for err == nil && !s.done && ctx.Err() == nil {
		err = s.step(o.replica)
	}
	return s.byGate, err
}

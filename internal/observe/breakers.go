package observe

import (
	"context"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/replica"
)

// countersPerLook are read in one hold of the replica's lock.
const countersPerLook = 512

// breakerSurvey finds the open and half-open breakers in some ranges of counters.
type breakerSurvey struct {
	unread []account.CounterRange
	found  func(account.CounterID)
}

func (s *breakerSurvey) done() bool { return len(s.unread) == 0 }

// run goes on until it is done, or for surveyTime. It may be called again.
func (s *breakerSurvey) run(ctx context.Context, r *replica.Replica) error {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	for !s.done() && ctx.Err() == nil {
		var open []account.CounterID
		var rest *account.CounterRange
		err := r.Read(func(state fsm.View) error {
			open, rest = state.Accounts().OpenBreakers(s.unread[0], countersPerLook, r.Now())
			return nil
		})
		if err != nil {
			return err
		}
		for _, id := range open {
			s.found(id)
		}
		if rest != nil {
			s.unread[0] = *rest
		} else {
			s.unread = s.unread[1:]
		}
	}
	return nil
}

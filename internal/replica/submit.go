package replica

import (
	"context"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Submit proposes commands together, and waits for their answers. The lock must not be held.
func (r *Replica) Submit(ctx context.Context, commands ...fsm.Command) ([]fsm.Answer, error) {
	answers, answered := make([]fsm.Answer, len(commands)), make(chan struct{}, len(commands))
	r.Lock()
	for i, command := range commands {
		keep := OnAnswer(func(a *fsm.Answer) {
			answers[i] = *a
			answered <- struct{}{}
		})
		if r.proposals.Propose(command, keep) == 0 {
			keep(&fsm.Answer{Outcome: fsm.Outcome{Refusal: refusal.NotNow("this node has lost touch with the cluster; ask another")}})
		}
	}
	r.Unlock()
	for range commands {
		select {
		case <-answered:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return answers, nil
}

// Witness sets the kinds of incident that the effects of later entries have. The lock must be held.
func (r *Replica) Witness(kinds fsm.IncidentKind) { r.witnessed = kinds }

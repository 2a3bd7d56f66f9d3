package group

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/health"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// handover passes this node's leadership to another.
type handover struct {
	core      *core
	sequencer *sequencer
}

// toOneOf passes leadership to one of the candidates. Raft's handover can stick if it has to
// wait, so the log is held still and a successor chosen that already has all of it.
func (h *handover) toOneOf(ctx context.Context, candidates roster.Roster) error {
	c := h.core
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	candidates = h.fit(ctx, candidates)
	unfit := errors.New("no voter that could take over as leader is healthy and caught up; try again when one is")
	in := h.sequencer.intake.Load()
	if len(candidates) == 0 || in == nil {
		return unfit
	}
	defer in.hold(ctx)()
	for {
		successor, found := candidates.First(func(s raft.Server) bool { return c.transport.Progress(s.ID).Match >= c.raft.LastIndex() })
		if found {
			c.Logger.Info("handing over leadership", "to", roster.Name(successor))
			if err := c.await(ctx, c.raft.LeadershipTransferToServer(successor.ID, successor.Address)); err != nil {
				return fmt.Errorf("node %s did not take over as leader (%w); try again", roster.Name(successor), err)
			}
			return nil
		}
		if !wait.Sleep(ctx, time.Millisecond) {
			return unfit
		}
	}
}

// fit waits until some of the candidates are ready and caught up, or none is left to wait for.
func (h *handover) fit(ctx context.Context, candidates roster.Roster) roster.Roster {
	c := h.core
	for len(candidates) > 0 {
		reports := c.Mesh.ProbeAll(ctx, candidates, mesh.ProbeTimeout)
		candidates = candidates.Without(c.ID).Where(func(s raft.Server) bool {
			return !reports[s.ID].Leaving && reports[s.ID].Integrity.Condition != health.Damaged && !c.transport.Progress(s.ID).Gone
		})
		fit := candidates.Where(func(s raft.Server) bool { return reports[s.ID].Ready && c.isCaughtUp(s) })
		if len(fit) > 0 || !c.isLeader() || !wait.Sleep(ctx, leaderRetry) {
			return fit
		}
	}
	return nil
}

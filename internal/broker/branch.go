package broker

import (
	"context"
	"maps"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
)

const (
	// recoverWait is how long a list of the branches in doubt waits for this node to be current.
	recoverWait = 5 * time.Second
	// fewEscrows is how many a session keeps before it looks for those that were decided elsewhere.
	fewEscrows = 64
)

// Enlist tells the log what the session has for an XA branch. The Reply has the branch's state.
func (s *Session) Enlist(request Request, branch fsm.Branch, effort fsm.Effort) {
	s.do(request, func() *refusal.Error {
		s.broker.proposals.Propose(&fsm.Enlist{Branch: branch, User: s.identity.User, Effort: effort}, replica.OnAnswer(func(a *fsm.Answer) {
			s.reply(&Reply{Request: request, Err: a.Refusal, Branch: a.Branch})
		}))
		return nil
	})
}

// Complete decides an XA branch for its coordinator, whichever node prepared it. Link is as for fsm.Complete. The Reply
// has the state that the branch is left in.
func (s *Session) Complete(request Request, xid fsm.Xid, decision fsm.Decision, link string) {
	s.do(request, func() *refusal.Error {
		s.complete(request, &fsm.Complete{Xid: xid, Decision: decision, User: s.identity.User, Admin: s.runsCluster(), Link: link})
		return nil
	})
}

func (s *Session) runsCluster() bool { return s.may.Allows(access.Admin, access.Everything) }

func (s *Session) complete(request Request, command *fsm.Complete) {
	s.broker.proposals.Propose(command, replica.OnAnswer(func(a *fsm.Answer) {
		if a.Blocked {
			s.complete(request, command)
			return
		}
		if a.Held > 0 {
			s.escrows[command.Xid].restore()
		}
		delete(s.escrows, command.Xid)
		s.reply(&Reply{Request: request, Err: a.Refusal, Branch: a.Branch, Reclaimed: a.Held > 0})
	}))
}

// keepEscrow remembers what a branch has acked, in case it is rolled back.
func (s *Session) keepEscrow(xid fsm.Xid, acked ackedLeases) {
	if s.escrows == nil {
		s.escrows = map[fsm.Xid]ackedLeases{}
	}
	if len(s.escrows) > 0 && len(s.escrows)%fewEscrows == 0 {
		state := s.broker.replica.State()
		maps.DeleteFunc(s.escrows, func(other fsm.Xid, _ ackedLeases) bool { return !state.IsPrepared(other) })
	}
	s.escrows[xid] = acked
}

// InDoubt lists the XA branches that the user may decide. It never answers from a stale replica, since a coordinator
// takes a branch that is not listed for done.
func (s *Session) InDoubt(ctx context.Context) (xids []fsm.Xid, err error) {
	ctx, cancel := context.WithTimeout(ctx, recoverWait)
	defer cancel()
	r := s.broker.replica
	if err := r.Group().CatchUp(ctx); err != nil {
		return nil, refusal.NotNow("this node cannot tell which XA transactions are in doubt, as it is not current; ask again shortly")
	}
	err = r.Read(func(state fsm.View) error {
		xids = nil
		for _, branch := range state.InDoubt() {
			if branch.User == s.identity.User || s.runsCluster() {
				xids = append(xids, branch.Xid)
			}
		}
		return nil
	})
	return xids, err
}

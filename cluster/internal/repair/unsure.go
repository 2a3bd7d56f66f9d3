package repair

import (
	"log/slog"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/health"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

const voterPollInterval = 100 * time.Millisecond

// VoterPoll lets an unsure node vote for the best log, once every voter has said what it holds.
// A confirmed entry was on a majority, so unless a majority lost it, the best log has it.
type VoterPoll struct {
	ID    string
	Dir   *datadir.Dir
	Votes *health.VoteGate
	Group interface {
		Members() roster.Roster
		Report() mesh.Report
		LostLeader() bool
		CheckLeader()
	}
	Mesh   *mesh.Mesh
	Life   *lifetime.Lifetime
	Logger *slog.Logger
}

// RefuseOnlyVoter stops an only voter that has lost more than its last append. It would elect itself.
func (p VoterPoll) RefuseOnlyVoter() error {
	voters, unsure := p.Group.Members().Voters(), p.Dir.Identity().Unsure
	if unsure != nil && unsure.Deep && len(voters) == 1 && voters.Has(p.ID) {
		return datadir.Damaged("%s", unsure.Cause)
	}
	return nil
}

// Run polls for as long as the node is unsure.
func (p VoterPoll) Run() {
	for warned := false; p.Life.Sleep(voterPollInterval); {
		limited, unsure := p.Votes.Limited(), p.Dir.Identity().Unsure
		if !limited || unsure == nil {
			return
		}
		if !p.Group.LostLeader() {
			continue
		}
		best, present, whole := p.poll()
		lost := best.Compare(acknowledged(unsure)) < 0
		// A voter that has no log may have been the only other to hold what we lost.
		if !present || lost && !whole {
			continue
		}
		if lost && !warned {
			warned = true
			p.Logger.Error("no voter holds the end of this node's log; whatever it confirmed is lost",
				"from_entry", best.Index+1, "to_entry", unsure.Index)
		}
		p.Votes.OpenFor(best)
		p.Group.CheckLeader()
	}
}

// poll finds the best log among the voters, and says whether all are present and all have logs.
// A voter whose directory was emptied or lost its identity is present under its name.
func (p VoterPoll) poll() (best raftlog.End, present, whole bool) {
	reports := p.Mesh.ProbeAll(p.Life.Context(), p.Mesh.Neighbours(), mesh.PollTimeout)
	reports[raft.ServerID(p.ID)] = p.Group.Report()
	return weigh(p.Group.Members().Voters(), reports)
}

// weigh does not trust the list of voters, since the entries that we lost may have given another member a vote.
// So one that says it votes is counted, and nothing is whole until every member that a voter knows has answered.
func weigh(voters roster.Roster, reports map[raft.ServerID]mesh.Report) (best raftlog.End, present, whole bool) {
	names := map[string]bool{}
	for _, r := range reports {
		names[r.Name] = true
	}
	present, whole = len(voters) > 0, true
	for _, voter := range voters {
		r, answered := reports[voter.ID]
		present, whole = present && (answered || names[roster.Name(voter)]), whole && answered && !r.Sidelined
		if r.LogEnd().Compare(best) > 0 {
			best = r.LogEnd()
		}
		for _, member := range r.Members {
			other, answered := reports[member]
			if whole = whole && answered; other.Voter && other.LogEnd().Compare(best) > 0 {
				best = other.LogEnd()
			}
		}
	}
	return best, present, whole
}

func acknowledged(unsure *datadir.Unsure) raftlog.End {
	return raftlog.End{Term: unsure.Term, Index: unsure.Index}
}

// worse chooses between a loss that was never made good and a new one. Either may be nil.
func worse(old, found *datadir.Unsure) *datadir.Unsure {
	if old == nil || found != nil && acknowledged(found).Compare(acknowledged(old)) > 0 {
		return found
	}
	return old
}

package repair

import (
	"testing"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestAMemberWhoseVoteWasInTheLostEntriesIsHeard(t *testing.T) {
	voters := roster.Roster{roster.Server("a", "n1", raft.Voter), roster.Server("b", "n2", raft.Voter)}
	report := func(name string, last uint64) mesh.Report {
		return mesh.Report{Name: name, LastTerm: 1, LastIndex: last, Voter: true, Members: []raft.ServerID{"a", "b", "c"}}
	}
	reports := map[raft.ServerID]mesh.Report{"a": report("n1", 10), "b": report("n2", 32)}
	_, _, whole := weigh(voters, reports)
	testkit.Equal(t, "all is known while the third is silent", whole, false)

	reports["c"] = report("n3", 33)
	best, present, whole := weigh(voters, reports)
	testkit.Equal(t, "the best log", best.Index, 33)
	testkit.Equal(t, "all is known once it answers", present && whole, true)
}

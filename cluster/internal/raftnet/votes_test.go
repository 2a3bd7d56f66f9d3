package raftnet

import (
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/internal/testkit"
)

// startRaft runs a real Raft on "b", whose timers are too long to wake its main loop.
func startRaft(t *testing.T, transport *Transport, machine raft.FSM, members raft.Configuration) *raft.Raft {
	config, store, snapshots := raft.DefaultConfig(), raft.NewInmemStore(), raft.NewDiscardSnapshotStore()
	config.LocalID, config.Logger = "b", hclog.NewNullLogger()
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = time.Hour, time.Hour, time.Hour
	testkit.Must(t, raft.BootstrapCluster(config, store, store, snapshots, transport, members))
	r, err := raft.NewRaft(config, machine, store, store, snapshots, transport)
	testkit.Must(t, err)
	t.Cleanup(func() { r.Shutdown() })
	return r
}

func TestAVoterThatHasYetToHearOfACandidatesPromotionJudgesItByItsLog(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		for _, known := range []members{{voters: "bcd", others: "a"}, {voters: "bcd"}} {
			p := newPair(t)
			last := startRaft(t, p.follower, new(raft.MockFSM), known.Configuration()).LastIndex()
			votesFor := func(logEnd uint64) bool {
				request := &raft.RequestVoteRequest{RPCHeader: header, Term: 3, LastLogTerm: 1, LastLogIndex: logEnd}
				var response raft.RequestVoteResponse
				testkit.Must(t, p.leader.RequestVote("b", target, request, &response))
				return response.Granted
			}
			testkit.Equal(t, "the vote for a shorter log", votesFor(last-1), false)
			testkit.Equal(t, "the vote for a longer log", votesFor(last+1), true)
		}
	})
}

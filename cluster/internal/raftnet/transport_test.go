package raftnet

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/peer"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/testkit"
)

// standIn is the state of a Raft that the test moves by hand.
type standIn struct {
	term, commit atomic.Uint64
	candidate    atomic.Bool
	members      atomic.Pointer[members]
	// onCommitRead runs as the commit index is read.
	onCommitRead atomic.Pointer[func()]
}

func (s *standIn) State() raft.RaftState {
	if s.candidate.Load() {
		return raft.Candidate
	}
	return raft.Leader
}

func (s *standIn) CurrentTerm() uint64 { return s.term.Load() }

func (s *standIn) CommitIndex() uint64 {
	if hook := s.onCommitRead.Load(); hook != nil {
		(*hook)()
	}
	return s.commit.Load()
}

func (s *standIn) GetConfiguration() raft.ConfigurationFuture { return s.members.Load() }

// members has a letter for each server.
type members struct {
	raft.IndexFuture
	voters, others string
}

func (m *members) Configuration() (c raft.Configuration) {
	for suffrage, ids := range map[raft.ServerSuffrage]string{raft.Voter: m.voters, raft.Nonvoter: m.others} {
		for id := range strings.SplitSeq(ids, "") {
			c.Servers = append(c.Servers, raft.Server{ID: raft.ServerID(id), Address: Address(id, id), Suffrage: suffrage})
		}
	}
	return c
}

// pair is a leader "a" and a follower "b" on a network in memory.
type pair struct {
	t                *testing.T
	fabric           memnet.Fabric
	addresses        sync.Map
	raft             standIn
	leader, follower *Transport
	holds            atomic.Uint64
	full, abstains   atomic.Bool
	resnapshots      atomic.Int32
}

var target = Address("b", "b")

func newPair(t *testing.T) *pair {
	p := &pair{t: t}
	p.raft.term.Store(2)
	p.raft.members.Store(&members{voters: "abcde"})
	p.leader, p.follower = p.open("a"), p.open("b")
	return p
}

func (p *pair) open(id string) *Transport {
	loopback := netip.MustParseAddr("127.0.0.1")
	link, err := peer.Listen(peer.Config{
		Network: p.fabric.Host(loopback), ID: id, Name: id, Bind: netip.AddrPortFrom(loopback, 0), Secret: []byte(p.t.Name()), Logger: slog.New(slog.DiscardHandler),
		Cluster: func() string { return "c" },
		Admit:   func(peer.Identity, peer.Kind) error { return nil },
		Resolve: func(id string) (netip.AddrPort, bool) {
			address, _ := p.addresses.Load(id)
			return address.(netip.AddrPort), true
		},
	})
	testkit.Must(p.t, err)
	p.addresses.Store(id, netip.AddrPortFrom(loopback, link.Port()))
	go link.Serve()
	transport := New(Config{
		Link: link, Address: Address(id, id), Logger: hclog.NewNullLogger(),
		PrecedesLog: func(uint64) bool { return false },
		Holds:       func(index, _ uint64) bool { return index <= p.holds.Load() },
		MayElect:    func(_, _, _ uint64) bool { return !p.abstains.Load() },
		Resnapshot:  func() { p.resnapshots.Add(1) },
		Room: func(ctx context.Context) bool {
			for p.full.Load() && ctx.Err() == nil {
				time.Sleep(time.Millisecond)
			}
			return !p.full.Load()
		},
	})
	transport.Attach(&p.raft)
	p.t.Cleanup(func() { _ = transport.Close() })
	return transport
}

var header = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("a"), Addr: []byte("a/a")}

func heartbeat() *raft.AppendEntriesRequest {
	return &raft.AppendEntriesRequest{RPCHeader: header, Term: 2}
}

// entries is an append of the given sizes, from index 11.
func entries(sizes ...int) *raft.AppendEntriesRequest {
	request := &raft.AppendEntriesRequest{RPCHeader: header, Term: 2, PrevLogEntry: 10, PrevLogTerm: 1, LeaderCommitIndex: 10}
	for i, size := range sizes {
		request.Entries = append(request.Entries, &raft.Log{Index: uint64(11 + i), Term: 2, Data: make([]byte, size)})
	}
	return request
}

func (p *pair) send(request *raft.AppendEntriesRequest) <-chan error {
	done := make(chan error, 1)
	go func() { done <- p.leader.AppendEntries("b", target, request, new(raft.AppendEntriesResponse)) }()
	return done
}

func (p *pair) next() raft.RPC {
	p.t.Helper()
	return testkit.Receive(p.t, p.follower.Consumer())
}

func (p *pair) answer(accept bool) *raft.AppendEntriesRequest {
	p.t.Helper()
	rpc := p.next()
	rpc.Respond(&raft.AppendEntriesResponse{Term: 2, Success: accept}, nil)
	return rpc.Command.(*raft.AppendEntriesRequest)
}

func (p *pair) exchange(request *raft.AppendEntriesRequest, accept bool) *raft.AppendEntriesRequest {
	p.t.Helper()
	done := p.send(request)
	received := p.answer(accept)
	testkit.Must(p.t, <-done)
	return received
}

func (p *pair) expectSilence() {
	p.t.Helper()
	select {
	case rpc := <-p.follower.Consumer():
		p.t.Fatalf("the follower got %+v", rpc.Command)
	case <-time.After(time.Second):
	}
}

func TestHeartbeatsGoThroughRaftsMainLoop(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		p.follower.SetHeartbeatHandler(func(raft.RPC) { t.Error("a heartbeat took the fast path") })
		p.exchange(heartbeat(), true)
	})
}

func TestAppendsAreNotPipelinedAndPreVoteIsKept(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		var transport raft.Transport = newPair(t).leader
		if _, err := transport.AppendEntriesPipeline("b", target); err != raft.ErrPipelineReplicationNotSupported { //nolint:errorlint // as Raft compares it
			t.Errorf("a pipeline gave %v", err)
		}
		if _, keeps := transport.(interface {
			raft.WithPreVote
			raft.WithClose
		}); !keeps {
			t.Error("Raft would switch pre-vote off")
		}
	})
}

func TestACommitNoticeStopsAtTheLastAcceptedEntry(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		p.exchange(entries(1, 1), true)
		p.exchange(entries(1, 1, 1, 1), false)
		p.raft.commit.Store(20)
		p.leader.Committed()
		if notice := p.answer(true); notice.LeaderCommitIndex != 12 || notice.PrevLogEntry != 12 || notice.PrevLogTerm != 2 ||
			notice.Term != 2 || len(notice.Entries) != 0 {
			t.Errorf("the notice was %+v", notice)
		}
		p.leader.Committed()
		p.expectSilence()
	})
}

func TestEntriesCommitOnArrivalOnlyWhereThatMakesAMajority(t *testing.T) {
	three := members{voters: "abc", others: "de"}
	for name, c := range map[string]struct {
		members members
		alter   func(*pair, *raft.Log)
		want    uint64
	}{
		"three voters":           {three, nil, 12},
		"four voters":            {members{voters: "abcd"}, nil, 10},
		"a follower has no vote": {members{voters: "acd", others: "b"}, nil, 10},
		"the leader is leaving":  {members{voters: "bc"}, nil, 10},
		"an earlier term":        {three, func(_ *pair, last *raft.Log) { last.Term = 1 }, 10},
		"a change of members":    {three, func(_ *pair, last *raft.Log) { last.Type = raft.LogConfiguration }, 10},
		"a deposed leader":       {three, func(p *pair, _ *raft.Log) { p.raft.candidate.Store(true) }, 10},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				p, request := newPair(t), entries(1, 1)
				p.raft.members.Store(&c.members)
				if c.alter != nil {
					c.alter(p, request.Entries[1])
				}
				if got := p.exchange(request, true).LeaderCommitIndex; got != c.want {
					t.Errorf("the follower may commit up to %d; want %d", got, c.want)
				}
			})
		})
	}
}

func TestADeposedLeaderSendsNoCommitNotice(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		p.exchange(entries(1, 1), true)
		p.raft.onCommitRead.Store(new(func() { // at the last possible moment
			p.raft.term.Store(3)
			p.raft.commit.Store(12)
		}))
		p.leader.Committed()
		p.expectSilence()
	})
}

func TestAnAppendIsBoundedInBytes(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		request := entries(maxAppendBytes+1, 1, 1)
		request.LeaderCommitIndex = 13
		if got := p.exchange(request, true); len(got.Entries) != 1 || len(request.Entries) != 1 || got.LeaderCommitIndex != 11 {
			t.Errorf("%d entries went with commit index %d, and Raft was shown %d", len(got.Entries), got.LeaderCommitIndex, len(request.Entries))
		}
	})
}

func TestLargeEntriesTravelInPiecesAndArriveWhole(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		request := entries(0, 2*PieceBytes+1, 5, PieceBytes+1)
		for _, entry := range request.Entries {
			_, _ = rand.Read(entry.Data)
		}
		if pieces := len(inPieces(request).Entries); pieces != 7 {
			t.Errorf("%d pieces, want 7", pieces)
		}
		same := func(a, b *raft.Log) bool {
			return a.Index == b.Index && a.Term == b.Term && bytes.Equal(a.Data, b.Data)
		}
		if got := newPair(t).exchange(request, true); len(got.Entries) != 4 || !slices.EqualFunc(got.Entries, request.Entries, same) {
			t.Errorf("%d entries arrived, not as they were sent", len(got.Entries))
		}
	})
}

func TestEntriesWaitForTheMachineWhileHeartbeatsPass(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		p.full.Store(true)
		done := p.send(entries(1))
		p.expectSilence()
		if got := p.exchange(heartbeat(), true); len(got.Entries) > 0 {
			t.Fatal("entries passed a full machine")
		}
		p.full.Store(false)
		if got := p.answer(true); len(got.Entries) != 1 || <-done != nil {
			t.Errorf("then came %+v", got)
		}
	})
}

func TestRaftSeesNoFailureWhileAFollowerIsAway(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		p.exchange(heartbeat(), true)
		_ = p.follower.Close()
		done := p.send(entries(1))
		testkit.Until(t, "the refused connection is noticed", func() bool { return p.leader.Progress("b").Gone })
		p.follower = p.open("b")
		p.answer(true)
		if err := <-done; err != nil || p.leader.Progress("b").Match != 11 {
			t.Errorf("got %v and %+v", err, p.leader.Progress("b"))
		}
	})
}

func TestAVoteIsNotLostToAStaleConnection(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		p.exchange(heartbeat(), true)
		_ = p.follower.Close()
		p.follower = p.open("b")
		go func() {
			(<-p.follower.Consumer()).RespChan <- raft.RPCResponse{Response: &raft.RequestVoteResponse{Granted: true}}
		}()
		var response raft.RequestVoteResponse
		if err := p.leader.RequestVote("b", target, &raft.RequestVoteRequest{RPCHeader: header, Term: 3}, &response); err != nil || !response.Granted {
			t.Errorf("got %+v, %v", response, err)
		}
	})
}

func TestACandidateIsMadeAFollowerBeforeItIsToldToTakeOver(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		p.raft.candidate.Store(true)
		done := make(chan error, 1)
		go func() {
			done <- p.leader.TimeoutNow("b", target, &raft.TimeoutNowRequest{RPCHeader: header}, new(raft.TimeoutNowResponse))
		}()
		if word := p.answer(true); word.Term != 3 {
			t.Errorf("it first heard %+v", word)
		}
		rpc := p.next()
		rpc.Respond(&raft.TimeoutNowResponse{}, nil)
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func TestSendingOneSnapshotTwiceAsksForALaterOne(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		for _, step := range []struct {
			index uint64
			asked int32
		}{{50, 0}, {50, 1}, {51, 1}} {
			done := make(chan error, 1)
			go func() {
				request := &raft.InstallSnapshotRequest{RPCHeader: header, Term: 2, LastLogIndex: step.index, Size: 5}
				done <- p.leader.InstallSnapshot("b", target, request, new(raft.InstallSnapshotResponse), strings.NewReader("state"))
			}()
			rpc := p.next()
			if installing := p.leader.Progress("b").Installing; installing != step.index {
				t.Errorf("installing %d, want %d", installing, step.index)
			}
			_, err := io.Copy(io.Discard, rpc.Reader)
			rpc.Respond(&raft.InstallSnapshotResponse{Term: 2, Success: true}, err)
			if err := <-done; err != nil || p.resnapshots.Load() != step.asked {
				t.Errorf("at %d: %v, and %d requests for a snapshot", step.index, err, p.resnapshots.Load())
			}
		}
	})
}

func TestAnAppendCommitsNothingPastItsOwnEntriesAndAHeartbeatTellsTheRest(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		for want, request := range map[uint64]*raft.AppendEntriesRequest{10: entries(), 12: entries(1, 1)} {
			request.LeaderCommitIndex = 5000
			if got := p.exchange(request, false).LeaderCommitIndex; got != want {
				t.Errorf("an append that ends at %d may commit up to %d", want, got)
			}
		}
		p.raft.commit.Store(5000)
		if got := p.exchange(heartbeat(), true); got.LeaderCommitIndex != 0 || p.follower.Heard().Commit != 5000 {
			t.Errorf("after %+v the follower has heard of commit %d", got, p.follower.Heard().Commit)
		}
	})
}

func TestAHeartbeatIsAnsweredWhileTheMainLoopWaitsForItsDisk(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		var response raft.AppendEntriesResponse
		if err := p.leader.AppendEntries("b", target, heartbeat(), &response); err != nil || !response.Success || response.Term != 2 {
			t.Errorf("got %+v, %v", response, err)
		}
	})
}

func TestASnapshotNeverEmptiesALogThatHasAllOfIt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		install := func() (response raft.InstallSnapshotResponse, err error) {
			request := &raft.InstallSnapshotRequest{RPCHeader: header, Term: 2, LastLogIndex: 50, Size: 5}
			return response, p.leader.InstallSnapshot("b", target, request, &response, strings.NewReader("state"))
		}
		p.raft.candidate.Store(true)
		if _, err := install(); !errors.Is(err, raft.ErrLeadershipLost) {
			t.Errorf("a deposed leader's snapshot gave %v", err)
		}
		p.raft.candidate.Store(false)
		p.holds.Store(50)
		if _, err := install(); err != nil || p.leader.Progress("b").Match != 50 {
			t.Errorf("got %v, and %+v", err, p.leader.Progress("b"))
		}
		p.expectSilence()
	})
}

func TestANodeThatAbstainsNeitherAsksForVotesNorGivesThem(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		p := newPair(t)
		p.abstains.Store(true)
		vote, preVote := &raft.RequestVoteRequest{RPCHeader: header, Term: 3}, &raft.RequestPreVoteRequest{RPCHeader: header, Term: 3}
		var voted raft.RequestVoteResponse
		var preVoted raft.RequestPreVoteResponse
		if p.leader.RequestVote("b", target, vote, &voted) == nil || p.leader.RequestPreVote("b", target, preVote, &preVoted) == nil {
			t.Error("it asked for a vote")
		}
		err := errors.Join(p.leader.NetworkTransport.RequestVote("b", target, vote, &voted),
			p.leader.NetworkTransport.RequestPreVote("b", target, preVote, &preVoted))
		if err != nil || voted.Granted || preVoted.Granted {
			t.Errorf("it answered %+v and %+v, %v", voted, preVoted, err)
		}
		p.expectSilence()
	})
}

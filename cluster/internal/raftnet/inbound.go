package raftnet

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// roomTimeout is how long an append waits for the state machine before it is sent back.
	roomTimeout = rpcTimeout / 2
	// heartbeatPatience is how long a heartbeat waits for Raft's main loop.
	heartbeatPatience = 500 * time.Millisecond
)

var errNoRoom = errors.New("the state machine is behind")

// Heard is what has lately arrived from other nodes.
type Heard struct {
	// Leader is when a leader last spoke. Time spent waiting for our own disk is not silence.
	Leader time.Time
	// Election is when a node, perhaps this one, last stood for election.
	Election time.Time
	// Commit is the highest commit index that a leader has named.
	Commit uint64
}

type arrivals struct {
	mu      sync.Mutex
	heard   Heard
	waiting bool // a leader's message is waiting for Raft's main loop
}

// Heard reports what has lately arrived.
func (t *Transport) Heard() Heard {
	a := &t.arrivals
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting {
		a.heard.Leader = time.Now()
	}
	return a.heard
}

func (a *arrivals) fromLeader(commit uint64, waiting bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.heard.Leader, a.heard.Commit, a.waiting = time.Now(), max(a.heard.Commit, commit), waiting
}

func (a *arrivals) election() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.heard.Election = time.Now()
}

// Consumer is where Raft takes RPCs from.
func (t *Transport) Consumer() <-chan raft.RPC { return t.inbox }

func (t *Transport) relay() {
	look, cancel := context.WithCancel(t.ctx)
	cancel()
	for {
		var rpc raft.RPC
		select {
		case rpc = <-t.NetworkTransport.Consumer():
		case <-t.ctx.Done():
			return
		}
		switch request := rpc.Command.(type) {
		case *raft.AppendEntriesRequest:
			t.relayAppend(look, rpc, request)
		case *raft.InstallSnapshotRequest:
			t.relaySnapshot(rpc, request)
		case *raft.RequestPreVoteRequest:
			t.relayPreVote(rpc, request)
		case *raft.RequestVoteRequest:
			t.relayVote(rpc, request)
		case *raft.TimeoutNowRequest:
			t.arrivals.election()
			t.endCandidacy()
			t.deliver(rpc)
		default:
			t.deliver(rpc)
		}
	}
}

// relayAppend takes a context that has ended, with which to look for room.
func (t *Transport) relayAppend(look context.Context, rpc raft.RPC, request *raft.AppendEntriesRequest) {
	if request.Term < t.raft.CurrentTerm() {
		t.deliver(rpc)
		return
	}
	defer t.arrivals.fromLeader(0, false)
	if isHeartbeat(request) {
		t.arrivals.fromLeader(request.PrevLogTerm, true)
		t.deliverHeartbeat(rpc, request.Term)
		return
	}
	t.arrivals.fromLeader(request.LeaderCommitIndex, true)
	joinPieces(request)
	t.vouchForPrevious(request)
	if len(request.Entries) == 0 || t.config.Room(look) {
		t.deliver(rpc)
	} else {
		go t.deliverWithRoom(rpc) // one at a time: the leader waits for the answer
	}
}

// deliverHeartbeat answers for a main loop that is waiting for its disk, so that slow syncs on the
// followers do not cost the leader its lease. One of the present term has nothing to change.
func (t *Transport) deliverHeartbeat(rpc raft.RPC, term uint64) {
	select {
	case t.inbox <- rpc:
	case <-time.After(heartbeatPatience):
		if term == t.raft.CurrentTerm() {
			rpc.Respond(&raft.AppendEntriesResponse{RPCHeader: ownHeader, Term: term, Success: true}, nil)
		} else {
			t.deliver(rpc)
		}
	case <-t.ctx.Done():
	}
}

// relaySnapshot keeps a snapshot from Raft if this node already has all that is in it. Raft would
// install it and empty the log, later entries too, although it has acknowledged them.
func (t *Transport) relaySnapshot(rpc raft.RPC, request *raft.InstallSnapshotRequest) {
	term := t.raft.CurrentTerm()
	if request.Term < term || !t.config.Holds(request.LastLogIndex, request.LastLogTerm) {
		t.deliver(rpc)
		return
	}
	go func() {
		_, err := io.Copy(io.Discard, rpc.Reader)
		rpc.Respond(&raft.InstallSnapshotResponse{RPCHeader: ownHeader, Term: term, Success: err == nil}, err)
	}()
}

// vouchForPrevious lets the first append after a snapshot arrive twice. Raft would look for
// the snapshot's entry in the log, reject the append, be sent the snapshot again and empty its
// log of what it had acknowledged. A snapshot's entries are committed, so every leader's match.
func (t *Transport) vouchForPrevious(request *raft.AppendEntriesRequest) {
	if t.config.PrecedesLog(request.PrevLogEntry) {
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
	}
}

// deliverWithRoom keeps entries out of Raft's queue to the state machine, which is bounded
// only in count, while heartbeats go on.
func (t *Transport) deliverWithRoom(rpc raft.RPC) {
	ctx, cancel := context.WithTimeout(t.ctx, roomTimeout)
	defer cancel()
	if t.config.Room(ctx) {
		t.deliver(rpc)
	} else {
		rpc.Respond(&raft.AppendEntriesResponse{}, errNoRoom)
	}
}

func (t *Transport) deliver(rpc raft.RPC) {
	select {
	case t.inbox <- rpc:
	case <-t.ctx.Done():
	}
}

// Campaign makes this voter stand for election now. It skips pre-vote and the other
// voters' refusal to vote while they have a leader, so the caller must know that a majority has none.
func (t *Transport) Campaign() {
	t.arrivals.election()
	t.endCandidacy()
	t.tell(&raft.TimeoutNowRequest{RPCHeader: ownHeader})
}

var ownHeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}

// endCandidacy precedes TimeoutNow, which a candidate ignores. One that stood by TimeoutNow
// and lost stays a candidate until its timeout, even as it follows the winner. Word of a
// later term, which is always safe to hear, makes it a follower again.
func (t *Transport) endCandidacy() {
	if term := t.raft.CurrentTerm(); t.raft.State() == raft.Candidate {
		t.tell(&raft.AppendEntriesRequest{RPCHeader: ownHeader, Term: term + 1})
	}
}

func (t *Transport) tell(command raft.WithRPCHeader) {
	answered := make(chan raft.RPCResponse, 1)
	t.deliver(raft.RPC{Command: command, RespChan: answered})
	select {
	case <-answered:
	case <-t.ctx.Done():
	}
}

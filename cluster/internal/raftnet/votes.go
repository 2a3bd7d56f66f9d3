package raftnet

import (
	"errors"

	"github.com/hashicorp/raft"
)

var errAbstains = errors.New("this node takes no part in that election")

// RequestVote asks for a vote.
func (t *Transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	if !t.config.MayElect(request.Term, request.LastLogTerm, request.LastLogIndex) {
		return errAbstains
	}
	return pastStale(func() error { return t.NetworkTransport.RequestVote(id, target, request, response) })
}

// RequestPreVote asks whether a vote would be given.
func (t *Transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	if !t.config.MayElect(request.Term, request.LastLogTerm, request.LastLogIndex) {
		return errAbstains
	}
	return pastStale(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, response) })
}

// TimeoutNow tells a follower to take over.
func (t *Transport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, request *raft.TimeoutNowRequest, response *raft.TimeoutNowResponse) error {
	return pastStale(func() error { return t.NetworkTransport.TimeoutNow(id, target, request, response) })
}

// relayVote drops the candidate's id, by which Raft refuses one whose promotion this node has yet to
// hear of. That one may have the best log, and then nobody could win. Pre-vote still keeps out a removed node.
func (t *Transport) relayVote(rpc raft.RPC, request *raft.RequestVoteRequest) {
	t.arrivals.election()
	request.ID = nil
	if t.config.MayElect(request.Term, request.LastLogTerm, request.LastLogIndex) {
		t.deliver(rpc)
	} else {
		rpc.Respond(&raft.RequestVoteResponse{RPCHeader: ownHeader, Term: t.raft.CurrentTerm()}, nil)
	}
}

func (t *Transport) relayPreVote(rpc raft.RPC, request *raft.RequestPreVoteRequest) {
	if t.config.MayElect(request.Term, request.LastLogTerm, request.LastLogIndex) {
		t.deliver(rpc)
	} else {
		rpc.Respond(&raft.RequestPreVoteResponse{RPCHeader: ownHeader, Term: t.raft.CurrentTerm()}, nil)
	}
}

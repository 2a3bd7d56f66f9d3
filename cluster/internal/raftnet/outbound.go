package raftnet

import (
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/internal/defence"
)

const (
	// maxAppendBytes bounds an append, which Raft bounds only in count. One entry always goes.
	maxAppendBytes = 4 << 20
	retryPause     = 50 * time.Millisecond
)

// AppendEntries sends entries or a heartbeat.
func (t *Transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	f, err := t.follower(id, request.Term)
	if err != nil {
		return err
	}
	send := func() error {
		err := pastStale(func() error { return t.NetworkTransport.AppendEntries(id, target, inPieces(request), response) })
		f.answered(err)
		return err
	}
	if isHeartbeat(request) {
		// Raft ignores the term of an entry 0, so it can carry the commit index that appends may not.
		heartbeat := *request
		heartbeat.PrevLogTerm, request = t.raft.CommitIndex(), &heartbeat
		return send()
	}
	shorten(request)
	commit := request.LeaderCommitIndex
	// A follower commits as far as its own log goes, and past this append that may be a stale tail.
	if !defence.Without(defence.CommitClamp) {
		request.LeaderCommitIndex = min(commit, request.PrevLogEntry+uint64(len(request.Entries)))
	}
	t.commitOnArrival(id, request)
	f.sending()
	// Raft doubles its pause with each error and never resets it on a good heartbeat, so it
	// is shown no error for as long as we still owe this follower entries.
	for err = send(); err != nil && t.leads(request.Term) && t.isMember(id); err = send() {
		select {
		case <-time.After(retryPause):
		case <-t.ctx.Done():
			return err
		}
	}
	f.sent(target, request, commit, err == nil && response.Success)
	return err
}

func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0
}

// shorten cuts a request in place: Raft reads from it how far the follower has come.
func shorten(request *raft.AppendEntriesRequest) {
	size := 0
	for i, entry := range request.Entries {
		if size += len(entry.Data); size > maxAppendBytes && i > 0 {
			clear(request.Entries[i:])
			request.Entries = request.Entries[:i]
			return
		}
	}
}

// InstallSnapshot sends a snapshot.
func (t *Transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	f, err := t.follower(id, request.Term)
	if err != nil {
		return err
	}
	if !t.leads(request.Term) { // a deposed leader whose log was cut finds nothing else to send
		return raft.ErrLeadershipLost
	}
	if repeat := f.installing(request.LastLogIndex); repeat {
		// A follower whose stale tail reaches the snapshot's index rejects what follows it
		// and is sent it again, for ever. Only a snapshot past that tail helps.
		t.config.Resnapshot()
		time.Sleep(retryPause)
	}
	err = t.NetworkTransport.InstallSnapshot(id, target, request, response, data)
	f.answered(err)
	f.installed(request.LastLogIndex, err == nil && response.Success)
	return err
}

func (t *Transport) leads(term uint64) bool {
	return t.raft.State() == raft.Leader && t.raft.CurrentTerm() == term
}

func (t *Transport) isMember(id raft.ServerID) bool {
	servers := t.raft.GetConfiguration().Configuration().Servers
	return slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == id })
}

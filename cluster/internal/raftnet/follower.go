package raftnet

import (
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/peer"
)

// Progress is what a leader knows of a follower in its current term.
type Progress struct {
	// Match is the last entry that the follower is known to share.
	Match uint64
	// Installing is the index of a snapshot on its way there, or 0.
	Installing uint64
	// Installed lasts from the end of a transfer until the follower has had all that was committed.
	Installed bool
	// Answered is when it last answered.
	Answered time.Time
	// Gone means that its address last refused us, or another node answered there.
	Gone bool
}

// follower is one node in one term of our leadership.
type follower struct {
	id   raft.ServerID
	term uint64
	wake chan struct{}

	mu          sync.Mutex
	progress    Progress
	lastInstall uint64
	appending   bool
	// notice is an empty append that follows on from the last one accepted. Its commit
	// index is the highest that the follower has been told.
	notice raft.AppendEntriesRequest
	target raft.ServerAddress
}

func (t *Transport) follower(id raft.ServerID, term uint64) (*follower, error) {
	select {
	case <-t.attached:
	case <-t.ctx.Done():
		return nil, raft.ErrTransportShutdown
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.followers[id]
	if f != nil && f.term > term {
		return nil, raft.ErrLeadershipLost
	}
	if f == nil || f.term < term {
		f = &follower{id: id, term: term, wake: make(chan struct{}, 1)}
		t.followers[id] = f
		go t.notify(f)
	}
	return f, nil
}

// Progress reports on a follower. It is zero unless this node leads.
func (t *Transport) Progress(id raft.ServerID) Progress {
	t.mu.Lock()
	f := t.followers[id]
	t.mu.Unlock()
	if f == nil || !t.leads(f.term) {
		return Progress{}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.progress
}

func (f *follower) answered(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.progress.Gone = errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, peer.ErrWrongNode) || errors.Is(err, peer.ErrAway)
	if err == nil {
		f.progress.Answered = time.Now()
	}
}

func (f *follower) sending() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.appending = true
}

func (f *follower) sent(target raft.ServerAddress, request *raft.AppendEntriesRequest, commit uint64, accepted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.appending = false
	if !accepted {
		return
	}
	index, term := request.PrevLogEntry, request.PrevLogTerm
	if count := len(request.Entries); count > 0 {
		index, term = request.Entries[count-1].Index, request.Entries[count-1].Term
	}
	f.progress.Match, f.target = index, target
	f.progress.Installed = f.progress.Installed && index < commit
	f.notice = raft.AppendEntriesRequest{
		RPCHeader: request.RPCHeader, Term: request.Term, PrevLogEntry: index, PrevLogTerm: term,
		LeaderCommitIndex: max(f.notice.LeaderCommitIndex, min(request.LeaderCommitIndex, index)),
	}
	f.nudge()
}

func (f *follower) installing(index uint64) (repeat bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.progress.Installing = index
	return index == f.lastInstall
}

func (f *follower) installed(index uint64, accepted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.progress.Installing = 0
	if accepted {
		f.progress.Match, f.progress.Installed, f.lastInstall = index, true, index
	}
}

package raftnet

import (
	"time"

	"github.com/hashicorp/raft"
)

// retireInterval is how often a notifier checks that it still has a job.
const retireInterval = 5 * time.Second

// Committed tells the transport that the commit index may have moved.
func (t *Transport) Committed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.followers {
		f.nudge()
	}
}

func (f *follower) nudge() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// notify tells one follower of commits for as long as we lead it.
func (t *Transport) notify(f *follower) {
	defer t.retire(f)
	check := time.NewTicker(retireInterval)
	defer check.Stop()
	for {
		select {
		case <-f.wake:
		case <-check.C:
			if !t.isMember(f.id) {
				return
			}
		case <-t.ctx.Done():
			return
		}
		// In this order: a deposed leader's commit index goes on moving, over entries
		// that are not the ones it sent.
		commit := t.raft.CommitIndex()
		if !t.leads(f.term) {
			return
		}
		if notice, target, due := f.noticeOf(commit); due {
			// A lost notice is made good by Raft's next append.
			_ = t.NetworkTransport.AppendEntries(f.id, target, &notice, new(raft.AppendEntriesResponse))
		}
	}
}

func (t *Transport) retire(f *follower) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.followers[f.id] == f {
		delete(t.followers, f.id)
	}
}

// noticeOf never names an index past the last accepted append: the follower would commit
// whatever stale tail it holds there. While an append is under way its end wakes us again.
func (f *follower) noticeOf(commit uint64) (notice raft.AppendEntriesRequest, target raft.ServerAddress, due bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	commit = min(commit, f.notice.PrevLogEntry)
	if f.appending || commit <= f.notice.LeaderCommitIndex {
		return notice, target, false
	}
	f.notice.LeaderCommitIndex = commit
	return f.notice, f.target, true
}

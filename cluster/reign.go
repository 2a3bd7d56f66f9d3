package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/raftnet"
)

// reignInterval backs up Raft's observer, which says nothing when only the term changes.
const reignInterval = 200 * time.Millisecond

// reign is one leader's time in office as this node sees it, or a time without a leader.
// Whatever depends on who leads runs under its context.
type reign struct {
	leader, name string // empty without a leader
	term         uint64
	since        time.Time
	ctx          context.Context
	end          context.CancelFunc

	// open is set on the leader once an entry of its own has applied.
	open atomic.Bool
	// brokenAt is when a follower's link to the leader broke, while it stays broken.
	brokenAt atomic.Pointer[time.Time]
	// lostAt is since when this node has had no leader that it can reach, or nil. Raft goes
	// on naming a dead leader for seconds.
	lostAt atomic.Pointer[time.Time]
}

func (n *Host) newReign(leader, name string, term uint64) *reign {
	r := &reign{leader: leader, name: name, term: term, since: time.Now()}
	r.ctx, r.end = context.WithCancel(n.ctx)
	if leader == "" {
		r.lostAt.Store(&r.since)
	}
	return r
}

// followReigns keeps n.reign current. It never blocks on anything else.
func (n *Host) followReigns() {
	observed := make(chan raft.Observation, 1)
	n.raft.RegisterObserver(raft.NewObserver(observed, false, func(o *raft.Observation) bool {
		_, isLeaderChange := o.Data.(raft.LeaderObservation)
		return isLeaderChange
	}))
	ticks := time.NewTicker(reignInterval)
	defer ticks.Stop()
	for {
		n.noteLeader()
		select {
		case <-observed:
		case <-ticks.C:
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Host) noteLeader() {
	address, id := n.raft.LeaderWithID()
	old, term := n.reign.Load(), n.raft.CurrentTerm()
	if string(id) == old.leader && (id == "" || term == old.term) {
		return
	}
	next := n.newReign(string(id), raftnet.Name(address), term)
	if lost := old.lostAt.Load(); lost != nil && id == "" {
		next.lostAt.Store(lost)
	}
	n.reign.Store(next)
	old.end()
	n.changed.fire()
	n.doubt.ring()
	if id != "" {
		n.log.Info("new leader", "leader", next.name, "term", term)
	}
	if next.leader == n.id {
		n.tasks.Go(func() { n.lead(next) })
	}
}

// Leader names the leader or, if there is none, says for how long there has been none.
func (n *Host) Leader() (name string, leaderlessFor time.Duration) {
	reign := n.reign.Load()
	if lost := reign.lostAt.Load(); lost != nil {
		return "", time.Since(*lost)
	}
	return reign.name, 0
}

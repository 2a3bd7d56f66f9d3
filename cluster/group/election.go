package group

import (
	"cmp"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/stall"
)

// Raft waits one to three timeouts to notice a dead leader, and a timeout short enough for
// quick failover would depose a leader whose disk stalls. So voters who have lost their
// leader ask each other, and once a majority has, the one with the freshest log stands.
// Safety is Raft's throughout: this only chooses when an election starts.
const (
	// leaderSilence is how long a frozen or cut-off leader is waited for.
	leaderSilence = 1200 * time.Millisecond
	// brokenLinkGrace is how long one is waited for whose link broke, as when it is killed.
	brokenLinkGrace = 30 * time.Millisecond
	// electionGrace is how long an election is left to finish. It doubles, up to
	// raftTimeout, while this node's campaigns fail.
	electionGrace = 400 * time.Millisecond

	watchInterval = 100 * time.Millisecond
	// pollInterval is the pace of asking during the first pollHaste without a leader.
	pollInterval = 10 * time.Millisecond
	pollHaste    = 2 * time.Second
)

// elector calls an election when the leader is lost.
type elector struct {
	core    *core
	leaders *leaderTracker
}

// lostLeader reports whether this node would welcome an election.
func (e *elector) lostLeader() bool {
	c := e.core
	l, heard := e.leaders.current(), c.transport.Heard()
	if c.isLeader() || time.Since(heard.Election) < electionGrace {
		return false
	}
	silent := time.Since(heard.Leader)
	if l.leader == "" {
		return silent > brokenLinkGrace
	}
	if broken := l.brokenAt.Load(); broken != nil && min(silent, time.Since(*broken)) > brokenLinkGrace {
		return true
	}
	// A process that has just woken has not yet read what its leader sent meanwhile.
	return silent > leaderSilence && c.Pauses.AwakeFor() > stall.PauseLimit
}

// abstains reports whether this node would give no vote to anyone.
func (e *elector) abstains() bool { return e.core.Mesh.Link.Suspended() || e.core.Health.Votes.Shut() }

func (e *elector) run() {
	c := e.core
	grace, notBefore, calm := electionGrace, time.Now(), time.Now()
	for interval := pollInterval; e.leaders.recheck.Wait(c.Life.Context(), interval); {
		c.Pauses.Tick()
		l := e.leaders.current()
		lost := e.lostLeader()
		if !lost && l.leader != "" && l.brokenAt.Load() == nil {
			grace, notBefore, calm, interval = electionGrace, time.Now(), time.Now(), watchInterval
			l.lostAt.Store(nil)
			continue
		}
		if lost {
			l.lostAt.CompareAndSwap(nil, new(time.Now()))
		}
		if interval = pollInterval; time.Since(calm) > pollHaste {
			interval = watchInterval
		}
		if lost && time.Now().After(notBefore) && e.shouldStand() {
			c.Logger.Debug("standing for election", "term", c.raft.CurrentTerm()+1)
			c.transport.Campaign()
			notBefore, grace = time.Now().Add(grace), min(2*grace, raftTimeout)
		}
	}
}

// shouldStand reports whether a majority has lost its leader and we are the best of it.
func (e *elector) shouldStand() bool {
	c := e.core
	term, end, voters := c.raft.CurrentTerm(), c.logEnd(), c.members().Voters()
	if !voters.Has(c.ID) || c.Life.Leaving() || e.abstains() || !c.Health.Votes.Allows(term+1, end.Term, end.Index) {
		return false
	}
	// The leader is not asked: if it is frozen, waiting for it only lengthens the gap.
	others, support := voters.Without(c.ID, e.leaders.current().leader), 1
	for _, other := range c.Mesh.ProbeAll(c.Life.Context(), others, mesh.PollTimeout) {
		if !other.LostLeader {
			continue
		}
		support++
		fresher := cmp.Or(other.LogEnd().Compare(end), cmp.Compare(c.ID, other.ID)) > 0
		if fresher && other.Voter && !other.Leaving {
			return false
		}
	}
	return support >= roster.Quorum(len(voters)) && c.raft.CurrentTerm() == term && e.lostLeader()
}

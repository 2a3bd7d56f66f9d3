package cluster

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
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
	pollTimeout  = 250 * time.Millisecond
)

// hasLostLeader reports whether this node would welcome an election.
func (n *Host) hasLostLeader() bool {
	reign, heard := n.reign.Load(), n.transport.Heard()
	if n.raft.State() == raft.Leader || time.Since(heard.Election) < electionGrace {
		return false
	}
	silent := time.Since(heard.Leader)
	if reign.leader == "" {
		return silent > brokenLinkGrace
	}
	if broken := reign.brokenAt.Load(); broken != nil && min(silent, time.Since(*broken)) > brokenLinkGrace {
		return true
	}
	// A process that has just woken has not yet read what its leader sent meanwhile.
	return silent > leaderSilence && n.vigil.awakeFor() > ownStall
}

// abstains reports whether this node would give no vote to anyone.
func (n *Host) abstains() bool { return n.link.Suspended() || n.franchise.withheld() }

// watchLeader calls an election when the leader is lost.
func (n *Host) watchLeader() {
	grace, notBefore, calm := electionGrace, time.Now(), time.Now()
	for interval := pollInterval; n.doubt.wait(n.ctx, interval); {
		n.vigil.look()
		reign := n.reign.Load()
		lost := n.hasLostLeader()
		if !lost && reign.leader != "" && reign.brokenAt.Load() == nil {
			grace, notBefore, calm, interval = electionGrace, time.Now(), time.Now(), watchInterval
			reign.lostAt.Store(nil)
			continue
		}
		if lost {
			reign.lostAt.CompareAndSwap(nil, new(time.Now()))
		}
		if interval = pollInterval; time.Since(calm) > pollHaste {
			interval = watchInterval
		}
		if lost && time.Now().After(notBefore) && n.shouldStand() {
			n.log.Debug("standing for election", "term", n.raft.CurrentTerm()+1)
			n.transport.Campaign()
			notBefore, grace = time.Now().Add(grace), min(2*grace, raftTimeout)
		}
	}
}

// shouldStand reports whether a majority has lost its leader and we are the best of it.
func (n *Host) shouldStand() bool {
	own, voters := n.report(), votersOf(n.members())
	if !own.Voter || own.Leaving || n.abstains() || !n.franchise.allows(own.Term+1, own.LastTerm, own.LastIndex) {
		return false
	}
	// The leader is not asked: if it is frozen, waiting for it only lengthens the gap.
	leader := n.reign.Load().leader
	others := slices.DeleteFunc(slices.Clone(voters), func(s raft.Server) bool {
		return string(s.ID) == n.id || string(s.ID) == leader
	})
	support := 1
	for _, other := range n.probeAll(n.ctx, others, pollTimeout) {
		if !other.LostLeader {
			continue
		}
		support++
		fresher := cmp.Or(other.logEnd().compare(own.logEnd()), cmp.Compare(own.ID, other.ID)) > 0
		if fresher && other.Voter && !other.Leaving {
			return false
		}
	}
	return support >= quorum(len(voters)) && n.raft.CurrentTerm() == own.Term && n.hasLostLeader()
}

// vigil knows for how long this process has run without a stall.
type vigil struct {
	mu          sync.Mutex
	since, last time.Time
}

func (v *vigil) look() {
	v.mu.Lock()
	defer v.mu.Unlock()
	now := time.Now()
	if now.Sub(v.last) > ownStall {
		v.since = now
	}
	v.last = now
}

func (v *vigil) awakeFor() time.Duration {
	v.mu.Lock()
	defer v.mu.Unlock()
	if time.Since(v.last) > ownStall {
		return 0
	}
	return time.Since(v.since)
}

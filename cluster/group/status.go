package group

import (
	"errors"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/digest"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/roster"
)

// ReadyLag is how many committed entries a ready node may have yet to apply.
const ReadyLag = 1024

// Why a node is not ready.
var (
	ErrNoLeader   = errors.New("the cluster has no leader: an election is under way, or a majority of its voters is out of reach")
	ErrNotJoined  = errors.New("this node is not in a cluster yet")
	errCatchingUp = errors.New("this node is catching up with the cluster")
)

// Ready returns nil if the node has an incarnation and a leader, and is caught up.
func (g *Group) Ready() error {
	switch {
	case g.leaders.current().lostAt.Load() != nil:
		return ErrNoLeader
	case g.applier.incarnation.Load() == 0 || g.LeaderCommit() > g.Applied()+ReadyLag:
		return errCatchingUp
	}
	return nil
}

// Now estimates log time, in nanoseconds since the Unix epoch. It is never before the last
// entry applied.
func (g *Group) Now() int64 { return g.core.Clock.Now() }

// Leader names the leader or, if there is none, says for how long there has been none.
func (g *Group) Leader() (name string, leaderlessFor time.Duration) {
	l := g.leaders.current()
	if lost := l.lostAt.Load(); lost != nil {
		return "", time.Since(*lost)
	}
	return l.name, 0
}

// LeaderID is empty when Leader's name is.
func (g *Group) LeaderID() string {
	if l := g.leaders.current(); l.lostAt.Load() == nil {
		return l.leader
	}
	return ""
}

// Level is the lowest Config.Level among the members, as each last logged it. A command
// that needs a level may be proposed once Level has reached it. It does not fall, and a
// node below it is not admitted.
func (g *Group) Level() uint32 {
	if !g.core.started.Load() {
		return 0
	}
	return g.membership.level()
}

// Founder reports whether this node, since its start, has applied the entry by which it and others
// founded the group.
func (g *Group) Founder() bool { return g.applier.founder.Load() }

// Applied is the last entry that has been run.
func (g *Group) Applied() uint64 { return g.applier.applied.Load() }

// LeaderCommit is the highest commit index that a leader has named to this node, or 0.
func (g *Group) LeaderCommit() uint64 {
	if !g.core.started.Load() {
		return 0
	}
	return g.core.transport.Heard().Commit
}

// BusyFor is how long the machine has been on its present piece of work.
func (g *Group) BusyFor() time.Duration {
	if since := g.applier.busySince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// Applying is the entry that the machine was last given, and whether the log held it when the node started.
func (g *Group) Applying() (index uint64, replayed bool) {
	index = g.applier.busyWith.Load()
	return index, index <= g.applier.logged
}

// Digests holds what the latest entries did.
func (g *Group) Digests() *digest.Ring { return &g.applier.digests }

// Members is Raft's latest configuration, which may not be committed yet. It needs Connect.
func (g *Group) Members() roster.Roster { return g.core.members() }

// Isolated reports whether a stall has cut this node off from others that can go on without it.
func (g *Group) Isolated() bool { return g.core.isolated() }

// IsLeader reports whether Raft has made this node leader. It needs Connect.
func (g *Group) IsLeader() bool { return g.core.isLeader() }

// Report fills in what the group knows of the node. It needs Connect.
func (g *Group) Report() mesh.Report {
	c := g.core
	members, end := c.members(), c.logEnd()
	voters := members.Voters()
	r := mesh.Report{
		ID: c.ID, Name: c.Name, Level: c.Level, Leaving: c.Life.Leaving(), Sidelined: c.Health.Sidelined(),
		Term: c.raft.CurrentTerm(), LastIndex: end.Index, LastTerm: end.Term, Applied: g.Applied(),
		Leading: g.leaders.leading() != nil, LostLeader: g.elector.lostLeader() && !g.elector.abstains(),
		Voters: len(voters), Voter: voters.Has(c.ID),
	}
	if c.Clock.Settled() {
		r.Now = c.Clock.Now()
	}
	for _, member := range members {
		r.Members = append(r.Members, member.ID)
	}
	return r
}

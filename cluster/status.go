package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hashicorp/raft"
)

// readyLag is how many committed entries a ready node may have yet to apply.
const readyLag = 1024

// Why a node is not ready.
var (
	ErrNoLeader   = errors.New("the cluster has no leader: an election is under way, or a majority of its voters is out of reach")
	errCatchingUp = errors.New("this node is catching up with the cluster")
	errNotJoined  = errors.New("this node is not in a cluster yet")
)

// Ready returns nil if the node has an incarnation and a leader, and is caught up.
func (n *Host) Ready() error {
	switch unfit := n.Unfit(); {
	case n.ctx.Err() != nil || n.leaving.Load():
		return n.stopped()
	case !n.started.Load():
		return errNotJoined
	case unfit != nil:
		return unfit
	case n.health.stalled.Load():
		return errStalled
	case n.reign.Load().lostAt.Load() != nil:
		if n.dir.Identity().Cluster != "" {
			return ErrNoLeader
		}
		if n.config.Expect == 0 {
			return fmt.Errorf("%w: it waits to be admitted by the nodes it was told to join", errNotJoined)
		}
		return fmt.Errorf("%w: it waits for %d nodes that share its secret", errNotJoined, n.config.Expect)
	case n.replica.incarnation.Load() == 0 || n.transport.Heard().Commit > n.replica.applied.Load()+readyLag:
		return errCatchingUp
	}
	return nil
}

// Level is the lowest Config.Level among the members, as each last logged it. A command
// that needs a level may be proposed once Level has reached it. It does not fall, and a
// node below it is not admitted.
func (n *Host) Level() uint32 {
	if !n.started.Load() {
		return 0
	}
	known := ledger{accounts: n.replica.accounts()}
	level := uint32(math.MaxUint32)
	for _, member := range n.membersAndSelf() {
		level = min(level, known.account(string(member.ID)).level)
	}
	if level > n.level.Load() { // a member that was just admitted has logged no level yet
		n.level.Store(level)
	}
	return max(level, n.level.Load())
}

// Status is the cluster as one node sees it.
type Status struct {
	// Leader is empty if there is none.
	Leader string   `json:"leader"`
	Term   uint64   `json:"term"`
	Nodes  []Member `json:"nodes"`
}

// A member's role.
const (
	RoleLeader   = "leader"
	RoleFollower = "follower"
	RoleNonVoter = "non-voter"
	// RoleJoining is a node that has been seen and not yet admitted.
	RoleJoining = "joining"
)

// Member is one node. For one that does not answer, the figures are the last known.
type Member struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Address is that of its peer port.
	Address string `json:"address"`
	Role    string `json:"role"`
	// Healthy means that it answered, and is ready, sound and caught up.
	Healthy bool   `json:"healthy"`
	Applied uint64 `json:"applied"`
	// Lag is how many entries it is behind the node that has applied most.
	Lag     uint64            `json:"lag"`
	Version string            `json:"version"`
	Level   uint32            `json:"level"`
	Tags    map[string]string `json:"tags"`
	Integrity
}

// Status asks every node how it is, for a second at most. It needs no quorum.
func (n *Host) Status(ctx context.Context) Status {
	status := Status{Nodes: []Member{}}
	if !n.started.Load() {
		return status
	}
	// A node without its data knows no members, so it shows whoever answers.
	nodes, blank := n.membersAndSelf(), n.sidelined != nil || n.dir.Identity().Rebuilding && len(n.members()) == 0
	for _, newcomer := range n.newcomers() {
		if newcomer.ID != n.id && !blank {
			nodes = append(nodes, serverOf(newcomer, raft.Nonvoter))
		}
	}
	if blank {
		nodes = append(nodes, n.neighbours()...)
	}
	reports, reign := n.probeAll(ctx, nodes, probeTimeout), n.reign.Load()
	status.Leader, _ = n.Leader()
	status.Term = n.raft.CurrentTerm()
	var furthest uint64
	for _, node := range nodes {
		id := string(node.ID)
		r, answered := reports[node.ID]
		member := Member{Name: nameOf(node), ID: id, Role: n.roleOf(id, reign), Healthy: r.Ready && r.sound(), Integrity: r.Integrity}
		if member.Role == RoleJoining && !answered {
			continue // gossip is slow to notice a death
		}
		if blank {
			if member.Role = r.role(); r.Leading {
				status.Leader, status.Term = r.Name, r.Term
			}
		}
		if seen, known := n.pool.Node(id); known {
			member.Address = seen.Peer().String()
		}
		if stored, known := n.reports.Load(id); known {
			last := stored.(report)
			member.Name, member.Applied = last.Name, last.Applied
			member.Version, member.Level, member.Tags = last.Version, last.Level, last.Tags
		}
		furthest = max(furthest, member.Applied)
		status.Nodes = append(status.Nodes, member)
	}
	for i := range status.Nodes {
		member := &status.Nodes[i]
		member.Lag = furthest - member.Applied
		member.Healthy = member.Healthy && member.Lag <= readyLag
	}
	slices.SortStableFunc(status.Nodes, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return status
}

func (n *Host) roleOf(id string, reign *reign) string {
	member, isMember := n.member(id)
	switch {
	case id == reign.leader && reign.lostAt.Load() == nil:
		return RoleLeader
	case !isMember:
		return RoleJoining
	case member.Suffrage == raft.Voter:
		return RoleFollower
	}
	return RoleNonVoter
}

// role is the node's own word on it.
func (r report) role() string {
	switch {
	case r.Leading:
		return RoleLeader
	case r.Voter:
		return RoleFollower
	}
	return RoleNonVoter
}

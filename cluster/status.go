package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/cluster/internal/health"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/roster"
)

// askTimeout bounds AskAll when its context does not.
const askTimeout = 5 * time.Second

// Ready returns nil if the node has an incarnation and a leader, and is caught up.
func (h *Host) Ready() error {
	switch unfit := h.Unfit(); {
	case h.life.Over() || h.life.Leaving():
		return h.life.Reason()
	case !h.started.Load():
		return group.ErrNotJoined
	case unfit != nil:
		return unfit
	case h.health.Stalled():
		return health.ErrStalled
	}
	switch err := h.group.Ready(); {
	case !errors.Is(err, group.ErrNoLeader) || h.dir.Identity().Cluster != "":
		return err
	case h.config.Expect == 0:
		return fmt.Errorf("%w: it waits to be admitted by the nodes it was told to join", group.ErrNotJoined)
	}
	return fmt.Errorf("%w: it waits for %d nodes that share its secret and have --expect set", group.ErrNotJoined, h.config.Expect)
}

func (h *Host) answerProbe(context.Context, []byte) ([]byte, error) {
	r := h.group.Report()
	r.Version, r.Tags, r.Admitted = h.config.Version, h.config.Tags, h.dir.Identity().Admitted || h.Sidelined()
	r.Ready, r.Integrity = h.Ready() == nil, h.Integrity()
	return json.Marshal(r)
}

// Handle sets this node's answer to AskAll on a topic. It may be called before Start.
func (h *Host) Handle(topic string, answer func(context.Context, []byte) ([]byte, error)) {
	h.mesh.Topics.Handle(mesh.TopicPrefix+topic, answer)
}

// AskAll puts a request to every member, this one too, and returns the replies by node
// name. It leaves out nodes that cannot be reached or return an error, and writes nothing.
func (h *Host) AskAll(ctx context.Context, topic string, request []byte) map[string][]byte {
	named := map[string][]byte{}
	if !h.started.Load() {
		return named
	}
	nodes := h.membersAndSelf()
	replies := h.mesh.CallAll(ctx, nodes, askTimeout, mesh.TopicPrefix+topic, request)
	for _, node := range nodes {
		if reply, answered := replies[node.ID]; answered {
			named[roster.Name(node)] = reply
		}
	}
	return named
}

func (h *Host) membersAndSelf() roster.Roster {
	return append(h.group.Members().Without(h.id), roster.Server(h.id, h.config.Name, raft.Voter))
}

// Directory returns the cluster's id, and where clients reach the other members and this node. A member
// that is down is listed too, unless this node has not heard of it since it started.
func (h *Host) Directory() (cluster string, others, own []string) {
	for _, member := range h.membersAndSelf() {
		if node, _ := h.mesh.Pool.Node(string(member.ID)); node.ID == h.id {
			own = node.ClientAddresses()
		} else {
			others = append(others, node.ClientAddresses()...)
		}
	}
	return h.dir.Identity().Cluster, others, own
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
func (h *Host) Status(ctx context.Context) Status {
	status := Status{Nodes: []Member{}}
	if !h.started.Load() {
		return status
	}
	// A node without its data knows no members, so it shows whoever answers.
	nodes, blank := h.membersAndSelf(), h.Sidelined() || h.dir.Identity().Rebuilding && len(h.group.Members()) == 0
	for _, newcomer := range h.mesh.Newcomers(h.group.Members()) {
		if newcomer.ID != h.id && !blank {
			nodes = append(nodes, roster.Server(newcomer.ID, newcomer.Name, raft.Nonvoter))
		}
	}
	if blank {
		nodes = append(nodes, h.mesh.Neighbours()...)
	}
	reports := h.mesh.ProbeAll(ctx, nodes, mesh.ProbeTimeout)
	members, leader := h.group.Members(), h.group.LeaderID()
	status.Leader, _ = h.group.Leader()
	status.Term = h.group.Report().Term
	var furthest uint64
	for _, node := range nodes {
		id := string(node.ID)
		r, answered := reports[node.ID]
		member := Member{Name: roster.Name(node), ID: id, Role: roleOf(id, members, leader), Healthy: r.Ready && r.Integrity.IsSound(), Integrity: r.Integrity}
		if member.Role == RoleJoining && !answered {
			continue // gossip is slow to notice a death
		}
		if blank {
			if member.Role = claimedRole(r); r.Leading {
				status.Leader, status.Term = r.Name, r.Term
			}
		}
		if seen, known := h.mesh.Pool.Node(id); known {
			member.Address = seen.Peer().String()
		}
		if last, known := h.mesh.LastReport(id); known {
			member.Name, member.Applied = last.Name, last.Applied
			member.Version, member.Level, member.Tags = last.Version, last.Level, last.Tags
		}
		furthest = max(furthest, member.Applied)
		status.Nodes = append(status.Nodes, member)
	}
	for i := range status.Nodes {
		member := &status.Nodes[i]
		member.Lag = furthest - member.Applied
		member.Healthy = member.Healthy && member.Lag <= group.ReadyLag
	}
	slices.SortStableFunc(status.Nodes, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return status
}

func roleOf(id string, members roster.Roster, leader string) string {
	member, isMember := members.Find(id)
	switch {
	case id == leader:
		return RoleLeader
	case !isMember:
		return RoleJoining
	case member.Suffrage == raft.Voter:
		return RoleFollower
	}
	return RoleNonVoter
}

// claimedRole is the node's own word on it.
func claimedRole(r mesh.Report) string {
	switch {
	case r.Leading:
		return RoleLeader
	case r.Voter:
		return RoleFollower
	}
	return RoleNonVoter
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/raftnet"
)

const (
	tendInterval = 200 * time.Millisecond
	// A follower is caught up if it answered within freshContact and lacks no more than
	// caughtUpBytes of the log.
	freshContact  = 2 * time.Second
	caughtUpBytes = 2 * flightBytes
	// changeTimeout bounds one change of membership.
	changeTimeout = 10 * time.Second
)

// members is Raft's latest configuration, which may not be committed yet. It is shared.
func (n *Host) members() []raft.Server { return n.raft.GetConfiguration().Configuration().Servers }

func (n *Host) member(id string) (raft.Server, bool) {
	return pick(n.members(), func(s raft.Server) bool { return string(s.ID) == id })
}

func (n *Host) memberNamed(name string) (raft.Server, bool) {
	return pick(n.members(), func(s raft.Server) bool { return nameOf(s) == name })
}

func pick(servers []raft.Server, wanted func(raft.Server) bool) (raft.Server, bool) {
	if i := slices.IndexFunc(servers, wanted); i >= 0 {
		return servers[i], true
	}
	return raft.Server{}, false
}

func (n *Host) membersAndSelf() []raft.Server {
	self := raft.Server{ID: raft.ServerID(n.id), Address: n.transport.LocalAddr()}
	others := slices.DeleteFunc(slices.Clone(n.members()), func(s raft.Server) bool { return s.ID == self.ID })
	return append(others, self)
}

func votersOf(servers []raft.Server) []raft.Server {
	return slices.DeleteFunc(slices.Clone(servers), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}

func quorum(voters int) int { return voters/2 + 1 }

func nameOf(server raft.Server) string { return raftnet.Name(server.Address) }

func serverOf(node gossip.Node, suffrage raft.ServerSuffrage) raft.Server {
	return raft.Server{ID: raft.ServerID(node.ID), Address: raftnet.Address(node.ID, node.Name), Suffrage: suffrage}
}

// newcomers are the running nodes that wish to join and never have.
func (n *Host) newcomers() []gossip.Node {
	cluster := n.dir.Identity().Cluster
	return slices.DeleteFunc(n.pool.Alive(), func(node gossip.Node) bool {
		_, isMember := n.member(node.ID)
		return isMember || node.Admitted || node.Cluster != "" && node.Cluster != cluster
	})
}

// isCaughtUp is known only on the leader.
func (n *Host) isCaughtUp(server raft.Server) bool {
	if string(server.ID) == n.id {
		return true
	}
	progress := n.transport.Progress(server.ID)
	first, _ := n.entries.FirstIndex()
	return !progress.Gone && time.Since(progress.Answered) < freshContact && progress.Match > 0 &&
		progress.Match+1 >= first && n.entries.Weight(progress.Match, n.raft.CommitIndex()) <= caughtUpBytes
}

// tendMembers admits, replaces, renames and promotes nodes, for one reign.
func (n *Host) tendMembers(reign *reign) {
	warned := map[string]bool{}
	for pause(reign.ctx, tendInterval) {
		if !reign.open.Load() || n.leaving.Load() {
			continue
		}
		for _, node := range n.newcomers() {
			if err := n.admit(reign, node); err != nil && !warned[node.ID] {
				warned[node.ID] = true
				n.log.Warn("cannot admit a node yet", "node", node.Name, "error", err)
			}
		}
		n.changing.Lock()
		if err := errors.Join(n.rename(reign.ctx), n.balanceVoters(reign.ctx)); err != nil {
			n.log.Debug("cannot change the membership", "error", err)
		}
		n.changing.Unlock()
	}
}

// admit adds a newcomer without a vote. One that bears a dead member's name replaces it.
func (n *Host) admit(reign *reign, node gossip.Node) error {
	newcomer, err := n.probe(node.ID)
	if err != nil || newcomer.Admitted { // gossip may be behind on a node that was removed
		return err
	}
	if level := n.Level(); newcomer.Level < level {
		return fmt.Errorf("it runs level %d and the cluster level %d; upgrade it", newcomer.Level, level)
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	if old, taken := n.memberNamed(node.Name); taken {
		progress := n.transport.Progress(old.ID)
		silent := min(time.Since(progress.Answered), time.Since(reign.since)) > silenceLimit
		if string(old.ID) == n.id || !progress.Gone && !silent {
			return errors.New("a running member has its name; give it another")
		}
		n.log.Info("replacing a dead node with a new one of its name", "node", node.Name)
		if err := n.settle(reign.ctx, n.raft.RemoveServer(old.ID, 0, changeTimeout)); err != nil {
			return err
		}
	}
	n.log.Info("admitting a node", "node", node.Name, "address", node.Peer())
	server := serverOf(node, raft.Nonvoter)
	return n.settle(reign.ctx, n.raft.AddNonvoter(server.ID, server.Address, 0, changeTimeout))
}

// rename follows a member that was started under a new name.
func (n *Host) rename(ctx context.Context) error {
	for _, member := range n.members() {
		node, known := n.pool.Node(string(member.ID))
		if _, taken := n.memberNamed(node.Name); known && !taken {
			// For a voter, AddNonvoter changes only the address.
			return n.settle(ctx, n.raft.AddNonvoter(member.ID, raftnet.Address(node.ID, node.Name), 0, changeTimeout))
		}
	}
	return nil
}

// balanceVoters takes one step towards the wanted number of voters. It does not grow to an
// even number unasked: that needs a larger majority and survives no more failures.
func (n *Host) balanceVoters(ctx context.Context) error {
	voters, standbys := votersOf(n.members()), n.standbys()
	reachable := min(len(voters)+len(standbys), n.config.Voters)
	if reachable%2 == 0 && reachable < n.config.Voters {
		reachable--
	}
	if len(voters) < reachable {
		return n.promote(ctx, standbys[0])
	}
	if len(voters) <= n.config.Voters {
		return nil
	}
	spare, found := pick(voters, func(s raft.Server) bool { return !n.isCaughtUp(s) })
	if !found {
		spare, _ = pick(voters, func(s raft.Server) bool { return string(s.ID) != n.id })
	}
	n.log.Info("taking a node's vote, as there are too many voters", "node", nameOf(spare))
	return n.settle(ctx, n.raft.DemoteVoter(spare.ID, 0, changeTimeout))
}

// standbys are the non-voters that are fit to vote.
func (n *Host) standbys() []raft.Server {
	known := ledger{accounts: n.replica.accounts()}
	return slices.DeleteFunc(slices.Clone(n.members()), func(s raft.Server) bool {
		return s.Suffrage == raft.Voter || !n.isCaughtUp(s) || known.account(string(s.ID)).incarnation == 0
	})
}

func (n *Host) promote(ctx context.Context, standby raft.Server) error {
	n.log.Info("giving a node a vote", "node", nameOf(standby))
	return n.settle(ctx, n.raft.AddVoter(standby.ID, standby.Address, 0, changeTimeout))
}

// settle waits for a future. Raft may never resolve one once it is shut down.
func (n *Host) settle(ctx context.Context, future raft.Future) error {
	outcome := make(chan error, 1)
	go func() { outcome <- future.Error() }()
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-n.ctx.Done():
		return n.stopped()
	}
}

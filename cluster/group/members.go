package group

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

const (
	reconcileInterval = 200 * time.Millisecond
	// changeTimeout bounds one change of membership.
	changeTimeout = 10 * time.Second
)

// membership decides, on the leader, who belongs and who votes.
type membership struct {
	core     *core
	applier  *applier
	requests *requests
	handover *handover

	changing wait.Slot
	highest  atomic.Uint32 // that level has returned
}

// change runs one change of members or of leader at a time, as each starts from what the last left.
// Nothing else waits for it.
func (m *membership) change(ctx context.Context, step func() error) error {
	if err := m.changing.AcquireContext(ctx); err != nil {
		return err
	}
	defer m.changing.Release()
	return step()
}

func (m *membership) level() uint32 {
	level := m.applier.node(raft.ServerID(m.core.ID)).Level
	for _, member := range m.core.members() {
		level = min(level, m.applier.node(member.ID).Level)
	}
	if level > m.highest.Load() { // a member that was just admitted has logged no level yet
		m.highest.Store(level)
	}
	return max(level, m.highest.Load())
}

// reconcile admits, replaces, renames and promotes nodes, for one term.
func (m *membership) reconcile(l *leadership) {
	c := m.core
	warned := map[string]bool{}
	for wait.Sleep(l.ctx, reconcileInterval) {
		if !l.open.Load() || c.Life.Leaving() {
			continue
		}
		for _, node := range c.Mesh.Newcomers(c.members()) {
			if err := m.admit(l, node); err != nil && !warned[node.ID] {
				warned[node.ID] = true
				c.Logger.Warn("cannot admit a node yet", "node", node.Name, "error", err)
			}
		}
		err := m.change(l.ctx, func() error { return errors.Join(m.rename(l.ctx), m.balanceVoters(l.ctx)) })
		if err != nil {
			c.Logger.Debug("cannot change the membership", "error", err)
		}
	}
}

// admit adds a newcomer without a vote, if it is fit to join.
func (m *membership) admit(l *leadership, node gossip.Node) error {
	newcomer, err := m.core.Mesh.Probe(node.ID)
	if err != nil || newcomer.Admitted { // gossip may be behind on a node that was removed
		return err
	}
	if level := m.level(); newcomer.Level < level {
		return fmt.Errorf("it runs level %d and the cluster level %d; upgrade it", newcomer.Level, level)
	}
	return m.change(l.ctx, func() error { return m.add(l, node) })
}

// add first removes a dead member that bears the newcomer's name.
func (m *membership) add(l *leadership, node gossip.Node) error {
	c := m.core
	if old, taken := c.members().Named(node.Name); taken {
		progress := c.transport.Progress(old.ID)
		silent := min(time.Since(progress.Answered), time.Since(l.since)) > silenceLimit
		if string(old.ID) == c.ID || !progress.Gone && !silent {
			return errors.New("a running member has its name; give it another")
		}
		c.Logger.Info("replacing a dead node with a new one of its name", "node", node.Name)
		if err := c.await(l.ctx, c.raft.RemoveServer(old.ID, 0, changeTimeout)); err != nil {
			return err
		}
	}
	c.Logger.Info("admitting a node", "node", node.Name, "address", node.Peer())
	server := roster.Server(node.ID, node.Name, raft.Nonvoter)
	return c.await(l.ctx, c.raft.AddNonvoter(server.ID, server.Address, 0, changeTimeout))
}

// rename follows a member that was started under a new name.
func (m *membership) rename(ctx context.Context) error {
	c := m.core
	for _, member := range c.members() {
		node, known := c.Mesh.Pool.Node(string(member.ID))
		if _, taken := c.members().Named(node.Name); known && !taken {
			// For a voter, AddNonvoter changes only the address.
			return c.await(ctx, c.raft.AddNonvoter(member.ID, raftnet.Address(node.ID, node.Name), 0, changeTimeout))
		}
	}
	return nil
}

// balanceVoters takes one step towards the wanted number of voters. It does not grow to an
// even number unasked: that needs a larger majority and survives no more failures.
func (m *membership) balanceVoters(ctx context.Context) error {
	c := m.core
	voters, standbys := c.members().Voters(), m.standbys()
	reachable := min(len(voters)+len(standbys), c.Voters)
	if reachable%2 == 0 && reachable < c.Voters {
		reachable--
	}
	if len(voters) < reachable {
		return m.promote(ctx, standbys[0])
	}
	if len(voters) <= c.Voters {
		return nil
	}
	spare, found := voters.First(func(s raft.Server) bool { return !c.isCaughtUp(s) })
	if !found {
		spare, _ = voters.First(func(s raft.Server) bool { return string(s.ID) != c.ID })
	}
	c.Logger.Info("taking a node's vote, as there are too many voters", "node", roster.Name(spare))
	return c.await(ctx, c.raft.DemoteVoter(spare.ID, 0, changeTimeout))
}

// standbys are the non-voters that are fit to vote.
func (m *membership) standbys() roster.Roster {
	return m.core.members().Where(func(s raft.Server) bool {
		return s.Suffrage != raft.Voter && m.core.isCaughtUp(s) && m.applier.node(s.ID).Incarnation != 0
	})
}

func (m *membership) promote(ctx context.Context, standby raft.Server) error {
	c := m.core
	c.Logger.Info("giving a node a vote", "node", roster.Name(standby))
	return c.await(ctx, c.raft.AddVoter(standby.ID, standby.Address, 0, changeTimeout))
}

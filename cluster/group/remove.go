package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/roster"
)

// ErrNoSuchNode means that no member has the name given.
var ErrNoSuchNode = errors.New("there is no node named")

func (m *membership) mustFind(name string) (raft.Server, error) {
	members := m.core.members()
	member, found := members.Named(name)
	if !found {
		var names []string
		for _, each := range members {
			names = append(names, roster.Name(each))
		}
		slices.Sort(names)
		return member, fmt.Errorf("%w %q; the members are %v", ErrNoSuchNode, name, names)
	}
	return member, nil
}

func (m *membership) remove(ctx context.Context, name string) error {
	if err := m.requests.catchUp(ctx); err != nil {
		return err
	}
	target, err := m.mustFind(name)
	if err != nil {
		return err
	}
	// By id, so that a repeat after a change of leader finds the work done.
	_, err = m.requests.askLeader(ctx, mesh.TopicRemove, []byte(target.ID))
	if string(target.ID) == m.core.ID && errors.Is(m.core.Life.Err(), lifetime.ErrRemoved) {
		return nil
	}
	return err
}

func (m *membership) answerRemove(ctx context.Context, _ *leadership, id []byte) ([]byte, error) {
	return nil, m.change(ctx, func() error { return m.removeID(ctx, string(id)) })
}

func (m *membership) removeID(ctx context.Context, id string) error {
	c := m.core
	target, isMember := c.members().Find(id)
	if !isMember {
		return nil
	}
	if standbys := m.standbys(); target.Suffrage == raft.Voter && len(standbys) > 0 {
		if err := m.promote(ctx, standbys[0]); err != nil {
			return err
		}
	}
	rest := c.members().Voters().Without(id)
	if len(rest) == 0 {
		return fmt.Errorf("node %s is the only voter; add another node before removing it", roster.Name(target))
	}
	reports := c.Mesh.ProbeAll(ctx, rest, raftTimeout)
	maps.DeleteFunc(reports, func(_ raft.ServerID, r mesh.Report) bool { return !r.Integrity.IsSound() })
	if healthy := len(reports); healthy < roster.Quorum(len(rest)) {
		return fmt.Errorf("removing %s would break the quorum: %d of the other %d voters answer and are sound, and %d must; "+
			"first bring back or remove the nodes that are down", roster.Name(target), healthy, len(rest), roster.Quorum(len(rest)))
	}
	if id == c.ID {
		return cmp.Or[error](m.handover.toOneOf(ctx, rest), errAskAgain)
	}
	c.Logger.Info("removing a node", "node", roster.Name(target))
	return c.await(ctx, c.raft.RemoveServer(target.ID, 0, changeTimeout))
}

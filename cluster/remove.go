package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/raft"
)

// Remove takes the named node out of the cluster for good; if it is running, it stops. It
// refuses to leave too few healthy voters for a majority.
func (n *Host) Remove(ctx context.Context, name string) error {
	if err := n.CatchUp(ctx); err != nil {
		return err
	}
	target, err := n.mustFind(name)
	if err != nil {
		return err
	}
	// By id, so that a repeat after a change of leader finds the work done.
	_, err = n.askLeader(ctx, topicRemove, []byte(target.ID))
	if string(target.ID) == n.id && errors.Is(n.Err(), ErrRemoved) {
		return nil
	}
	return err
}

func (n *Host) mustFind(name string) (raft.Server, error) {
	member, found := n.memberNamed(name)
	if !found {
		var names []string
		for _, each := range n.members() {
			names = append(names, nameOf(each))
		}
		slices.Sort(names)
		return member, fmt.Errorf("%w %q; the members are %v", ErrNoSuchNode, name, names)
	}
	return member, nil
}

// ErrNoSuchNode means that no member has the name given.
var ErrNoSuchNode = errors.New("there is no node named")

func (n *Host) answerRemove(ctx context.Context, _ *reign, id []byte) ([]byte, error) {
	n.changing.Lock()
	defer n.changing.Unlock()
	target, isMember := n.member(string(id))
	if !isMember {
		return nil, nil
	}
	if standbys := n.standbys(); target.Suffrage == raft.Voter && len(standbys) > 0 {
		if err := n.promote(ctx, standbys[0]); err != nil {
			return nil, err
		}
	}
	rest := slices.DeleteFunc(votersOf(n.members()), func(s raft.Server) bool { return s.ID == target.ID })
	if len(rest) == 0 {
		return nil, fmt.Errorf("node %s is the only voter; add another node before removing it", nameOf(target))
	}
	reports := n.probeAll(ctx, rest, raftTimeout)
	maps.DeleteFunc(reports, func(_ raft.ServerID, r report) bool { return !r.sound() })
	if healthy := len(reports); healthy < quorum(len(rest)) {
		return nil, fmt.Errorf("removing %s would break the quorum: %d of the other %d voters answer and are sound, and %d must; "+
			"first bring back or remove the nodes that are down", nameOf(target), healthy, len(rest), quorum(len(rest)))
	}
	if string(target.ID) == n.id {
		if err := n.handOver(ctx, rest); err != nil {
			return nil, err
		}
		return nil, errAskAgain
	}
	n.log.Info("removing a node", "node", nameOf(target))
	return nil, n.settle(ctx, n.raft.RemoveServer(target.ID, 0, changeTimeout))
}

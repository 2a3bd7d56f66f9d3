package discovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/peer"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// promiseTime is how long a new node keeps itself for one founder. Gossip views differ, so
// two nodes may both try to found a cluster; promises keep them from sharing a member.
const promiseTime = 5 * time.Second

// Founding guards the one step from having no cluster to having one.
type Founding struct {
	config Config

	// deciding is held until the step is on disk, so that it is taken once.
	deciding wait.Slot
	promised string // to this founder
	until    time.Time
}

func (f *Founding) hasCluster() bool { return f.config.Dir.Identity().Cluster != "" }

// try founds a cluster if enough new nodes are in sight, none is in a cluster, and this
// one has the lowest id. Only the founder writes the first entry; Raft carries it to the rest.
func (f *Founding) try() error {
	c := f.config
	alive := c.Mesh.Pool.Alive()
	if c.Expect == 0 || slices.ContainsFunc(alive, func(node gossip.Node) bool { return node.Cluster != "" }) {
		return nil
	}
	var servers, founders roster.Roster
	for _, node := range alive {
		server := roster.Server(node.ID, node.Name, raft.Nonvoter)
		servers = append(servers, server)
		// A node that expects no others was told that its cluster exists, though that may be out of reach.
		if _, taken := founders.Named(node.Name); node.Expect > 0 && !taken && len(founders) < c.Expect {
			founders = append(founders, server)
		}
	}
	if len(founders) < c.Expect || founders[0].ID != raft.ServerID(c.ID) {
		return nil
	}
	// All in sight must promise: with twice as many nodes as expected, two founders could each
	// find enough of their own.
	asked := time.Now()
	promises := c.Mesh.CallAll(c.Life.Context(), servers, mesh.ProbeTimeout, mesh.TopicPromise, []byte(c.ID))
	if len(promises) < len(servers) || time.Since(asked) > promiseTime/2 {
		return nil
	}
	for i := range min(len(founders), c.Voters) {
		founders[i].Suffrage = raft.Voter
	}
	return f.decide(func() error { return f.bootstrap(founders) })
}

// decide takes the step, unless it has been taken.
func (f *Founding) decide(step func() error) error {
	if err := f.deciding.AcquireContext(f.config.Life.Context()); err != nil {
		return err
	}
	defer f.deciding.Release()
	if f.hasCluster() {
		return nil
	}
	return step()
}

func (f *Founding) bootstrap(founders roster.Roster) error {
	if err := f.config.Group.Bootstrap(founders); err != nil {
		return fmt.Errorf("founding the cluster: %w", err)
	}
	f.config.Logger.Info("founded a cluster", "nodes", len(founders))
	defer f.config.Group.CheckLeader()
	return f.belongTo(datadir.NewID())
}

// Resume finishes the step for a founder that crashed between its two writes.
func (f *Founding) Resume() error {
	if len(f.config.Group.Members()) == 0 || f.hasCluster() {
		return nil
	}
	return f.belongTo(datadir.NewID())
}

func (f *Founding) answerPromise(ctx context.Context, founder []byte) ([]byte, error) {
	if err := f.deciding.AcquireContext(ctx); err != nil {
		return nil, err
	}
	defer f.deciding.Release()
	if f.hasCluster() || f.config.Sidelined || f.promised != string(founder) && time.Now().Before(f.until) {
		return nil, errors.New("this node has a cluster, or has promised itself to another founder")
	}
	f.promised, f.until = string(founder), time.Now().Add(promiseTime)
	return nil, nil
}

// AdmitPeer makes a new node part of the first cluster that speaks Raft to it. From then
// on the link refuses every other.
func (f *Founding) AdmitPeer(from peer.Identity, kind peer.Kind) error {
	if kind != peer.Raft || from.Cluster == "" || f.hasCluster() {
		return nil
	}
	return f.decide(func() error { return f.belongTo(from.Cluster) })
}

func (f *Founding) belongTo(cluster string) error {
	defer f.config.Mesh.Changed.Notify()
	return f.config.Dir.Update(func(i *datadir.Identity) { i.Cluster = cluster })
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/peer"
)

// pledgeTime is how long a new node keeps itself for one founder. Gossip views differ, so
// two nodes may both try to found a cluster; pledges keep them from sharing a member.
const pledgeTime = 5 * time.Second

// allegiance guards the one step from having no cluster to having one.
type allegiance struct {
	mu      sync.Mutex
	founder string
	until   time.Time
}

// found starts a cluster if enough new nodes are in sight, none is in a cluster, and this
// one has the lowest id. Only the founder writes the first entry; Raft carries it to the rest.
func (n *Host) found() error {
	alive := n.pool.Alive()
	first := slices.IndexFunc(alive, func(node gossip.Node) bool { return node.Expect > 0 })
	if first < 0 || alive[first].ID != n.id || len(alive) < n.config.Expect ||
		slices.ContainsFunc(alive, func(node gossip.Node) bool { return node.Cluster != "" }) {
		return nil
	}
	var servers []raft.Server
	for _, node := range alive {
		servers = append(servers, serverOf(node, raft.Nonvoter))
	}
	asked := time.Now()
	pledges := gather(n.ctx, servers, probeTimeout, func(ctx context.Context, id string) ([]byte, error) {
		return n.calls.Call(ctx, id, topicPledge, []byte(n.id))
	})
	founders := []raft.Server{servers[first]}
	for _, server := range servers {
		taken := slices.ContainsFunc(founders, func(s raft.Server) bool { return nameOf(s) == nameOf(server) })
		if !taken && len(founders) < n.config.Expect {
			founders = append(founders, server)
		}
	}
	// All in sight must pledge: with twice as many nodes as expected, two founders could each
	// find enough of their own.
	if len(pledges) < len(servers) || len(founders) < n.config.Expect || time.Since(asked) > pledgeTime/2 {
		return nil
	}
	for i := range min(len(founders), n.config.Voters) {
		founders[i].Suffrage = raft.Voter
	}
	return n.bootstrap(founders)
}

func (n *Host) bootstrap(founders []raft.Server) error {
	n.allegiance.mu.Lock()
	defer n.allegiance.mu.Unlock()
	if n.dir.Identity().Cluster != "" {
		return nil
	}
	if err := n.raft.BootstrapCluster(raft.Configuration{Servers: founders}).Error(); err != nil {
		return fmt.Errorf("founding the cluster: %w", err)
	}
	n.log.Info("founded a cluster", "nodes", len(founders))
	defer n.doubt.ring()
	return n.belongTo(datadir.NewID())
}

func (n *Host) answerPledge(_ context.Context, founder []byte) ([]byte, error) {
	a := &n.allegiance
	a.mu.Lock()
	defer a.mu.Unlock()
	if n.dir.Identity().Cluster != "" || n.sidelined != nil || a.founder != string(founder) && time.Now().Before(a.until) {
		return nil, errors.New("this node is spoken for")
	}
	a.founder, a.until = string(founder), time.Now().Add(pledgeTime)
	return nil, nil
}

// admitPeer makes a new node part of the first cluster that speaks Raft to it. From then
// on the link refuses every other.
func (n *Host) admitPeer(from peer.Identity, kind peer.Kind) error {
	if kind != peer.Raft || from.Cluster == "" || n.dir.Identity().Cluster != "" {
		return nil
	}
	n.allegiance.mu.Lock()
	defer n.allegiance.mu.Unlock()
	if n.dir.Identity().Cluster != "" {
		return nil
	}
	return n.belongTo(from.Cluster)
}

func (n *Host) belongTo(cluster string) error {
	defer n.rediscover.ring()
	return n.dir.Update(func(i *datadir.Identity) { i.Cluster = cluster })
}

// Founder reports whether this node, since its start, has applied the entry by which it and others
// founded the cluster.
func (n *Host) Founder() bool { return n.replica.founder.Load() }

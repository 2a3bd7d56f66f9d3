package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/gossip"
)

const (
	discoverInterval = 200 * time.Millisecond
	// Gossip forgets the dead, so a partition heals only if somebody joins again. The pause
	// between joins doubles up to missingRejoin while a node is missing.
	missingRejoin = 2 * time.Second
	wholeRejoin   = 30 * time.Second
	// foreignWindow is how long after its start a node may find that it is in the wrong place.
	foreignWindow = 15 * time.Second
	// standingInterval is how often a node that is not ready asks whether it was removed.
	standingInterval = 500 * time.Millisecond
	// clockInterval is how often a ready node sets its clock by the leader's.
	clockInterval = 10 * time.Second
)

// Why a node stops.
var (
	ErrRemoved = errors.New("removed from its cluster")
	errForeign = errors.New("from another cluster")
)

// discover looks for other nodes, and founds a cluster with them if there is none.
func (n *Host) discover() {
	started, rejoin := time.Now(), discoverInterval/2
	if n.reveal != nil && !n.enter() {
		return
	}
	if n.config.Expect > 0 && n.dir.Identity().Cluster == "" {
		// Hear every seed out: the quickest may be enough to found a cluster, while a slower
		// one has a cluster already or is about to found one.
		n.pool.Join(n.ctx, n.allSeeds())
	} else {
		go n.pool.Join(n.ctx, n.allSeeds())
	}
	for lastJoin := time.Now(); ; {
		identity := n.dir.Identity()
		n.pool.Announce(identity.Cluster, identity.Admitted || n.sidelined != nil)
		var err error
		if identity.Cluster == "" && n.sidelined == nil {
			err = n.found()
		} else if identity.Cluster != "" && time.Since(started) < foreignWindow {
			err = n.checkCompany(identity.Cluster)
		}
		if err = errors.Join(err, n.rememberPeers(identity.Peers)); err != nil {
			n.fail(err)
		}
		if !n.rediscover.wait(n.ctx, discoverInterval) {
			return
		}
		if since := time.Since(lastJoin); since > wholeRejoin || since > rejoin && n.missesAnyone() {
			lastJoin, rejoin = time.Now(), min(2*rejoin, missingRejoin)
			go n.pool.Join(n.ctx, n.allSeeds())
		}
	}
}

func (n *Host) allSeeds() []gossip.Seed {
	seeds := slices.Clone(n.seeds)
	for _, address := range n.dir.Identity().Peers {
		if seed, err := gossip.ParseSeed(address, gossip.DefaultPort); err == nil {
			seeds = append(seeds, seed)
		}
	}
	return seeds
}

func (n *Host) missesAnyone() bool {
	members := n.members()
	return len(members) == 0 || len(n.seeds) > 0 && len(n.pool.Alive()) == 1 ||
		slices.ContainsFunc(members, func(member raft.Server) bool {
			seen, _ := n.pool.Node(string(member.ID))
			return !seen.Alive
		})
}

// rememberPeers lets a node find its cluster again when its seeds have gone.
func (n *Host) rememberPeers(remembered []string) error {
	members := n.members()
	var peers []string
	for _, member := range members {
		seen, known := n.pool.Node(string(member.ID))
		if known && seen.ID != n.id {
			peers = append(peers, seen.Gossip.String())
		}
	}
	if len(peers) < len(members)-1 { // one that we have not met since our start may be among the remembered
		peers = append(peers, remembered...)
	}
	slices.Sort(peers)
	if peers = slices.Compact(peers); len(members) == 0 || slices.Equal(peers, remembered) {
		return nil
	}
	return n.dir.Update(func(i *datadir.Identity) { i.Peers = peers })
}

// checkCompany refuses a directory whose node finds itself alone among another cluster's
// nodes. If each of two is alone, the one that started later gives way.
func (n *Host) checkCompany(cluster string) error {
	self, _ := n.pool.Node(n.id)
	var strangers []gossip.Node
	for _, node := range n.pool.Alive() {
		if node.Cluster == cluster && node.ID != n.id {
			return nil
		}
		if node.Cluster != cluster && node.Cluster != "" && node.ID != n.id {
			strangers = append(strangers, node)
		}
	}
	if len(strangers) == 0 || len(strangers) == 1 && strangers[0].Started >= self.Started {
		return nil
	}
	return fmt.Errorf("data directory %s is %w: it belongs to %s, and node %s at %s to %s; "+
		"use this node's own directory, or an empty one to join as a new node",
		n.config.Dir, errForeign, cluster, strangers[0].Name, strangers[0].Gossip, strangers[0].Cluster)
}

// checkStanding keeps in touch with the leader, for its clock and to learn of our removal:
// a removed node is sent nothing more, so it has to ask.
func (n *Host) checkStanding() {
	for checked := time.Now(); pause(n.ctx, standingInterval); {
		n.yieldToOriginal()
		identity := n.dir.Identity()
		_, isMember := n.member(n.id)
		settled := isMember && n.Ready() == nil && !n.hasLostLeader()
		if !identity.Admitted || settled && time.Since(checked) < clockInterval {
			continue
		}
		checked = time.Now()
		applied := n.replica.applied.Load()
		for _, other := range n.probeAll(n.ctx, n.neighbours(), probeTimeout) {
			// A deposed leader may not have heard of our admission; then it is behind us.
			if other.Leading && other.Applied >= applied && !slices.Contains(other.Members, raft.ServerID(n.id)) {
				n.fail(fmt.Errorf("node %s was %w; to join again, empty %s first", n.config.Name, ErrRemoved, n.config.Dir))
			}
		}
	}
}

// neighbours are the other running nodes of this node's cluster, members or not. A node that has
// lost its identity takes any cluster that shares its secret for its own.
func (n *Host) neighbours() (nodes []raft.Server) {
	cluster := n.dir.Identity().Cluster
	for _, node := range n.pool.Alive() {
		if node.ID != n.id && (node.Cluster == cluster || cluster == "") {
			nodes = append(nodes, serverOf(node, raft.Voter))
		}
	}
	return nodes
}

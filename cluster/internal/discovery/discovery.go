package discovery

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/roster"
)

const (
	interval = 200 * time.Millisecond
	// Gossip forgets the dead, so a partition heals only if somebody joins again. The pause
	// between joins doubles up to missingRejoin while a node is missing.
	missingRejoin = 2 * time.Second
	wholeRejoin   = 30 * time.Second
	// foreignPeriod is how long after its start a node may find that it is in the wrong place.
	foreignPeriod = 15 * time.Second
)

// ErrForeign is why a node stops among the nodes of another cluster.
var ErrForeign = errors.New("from another cluster")

// Group is what discovery needs of the Raft group that says who is a member.
type Group interface {
	Members() roster.Roster
	Bootstrap(founders roster.Roster) error
	Applied() uint64
	LostLeader() bool
	CheckLeader()
}

// Config describes the node that is to find its cluster.
type Config struct {
	ID, Name string
	Seeds    []gossip.Seed
	// Expect new nodes found a cluster together, and up to Voters of them vote.
	Expect, Voters int
	// Sidelined says that the node runs without its data.
	Sidelined bool
	Ready     func() error

	Dir    *datadir.Dir
	Mesh   *mesh.Mesh
	Group  Group
	Life   *lifetime.Lifetime
	Logger *slog.Logger
}

// seeds are those that were given, and wherever the members were last seen.
func (c Config) seeds() []gossip.Seed {
	seeds := slices.Clone(c.Seeds)
	for _, address := range c.Dir.Identity().Peers {
		if seed, err := gossip.ParseSeed(address, gossip.DefaultPort); err == nil {
			seeds = append(seeds, seed)
		}
	}
	return seeds
}

// Discovery keeps one node in touch with its cluster.
type Discovery struct {
	Founding *Founding
	Twins    *TwinCheck
	config   Config
}

// New also answers those who would found a cluster with this node.
func New(config Config) *Discovery {
	d := &Discovery{Founding: &Founding{config: config}, Twins: &TwinCheck{config: config}, config: config}
	config.Mesh.Topics.Handle(mesh.TopicPromise, d.Founding.answerPromise)
	return d
}

// Run looks for other nodes, and founds a cluster with them if there is none.
func (d *Discovery) Run() {
	c, started, rejoin := d.config, time.Now(), interval/2
	if !d.Twins.reveal() {
		return
	}
	if c.Expect > 0 && c.Dir.Identity().Cluster == "" {
		// Hear every seed out: the quickest may be enough to found a cluster, while a slower
		// one has a cluster already or is about to found one.
		d.join()
	} else {
		go d.join()
	}
	for lastJoin := time.Now(); ; {
		identity := c.Dir.Identity()
		c.Mesh.Pool.Announce(identity.Cluster, identity.Admitted || c.Sidelined)
		var err error
		if identity.Cluster == "" && !c.Sidelined {
			err = d.Founding.try()
		} else if identity.Cluster != "" && time.Since(started) < foreignPeriod {
			err = d.refuseForeign(identity.Cluster)
		}
		if err = errors.Join(err, d.RememberPeers()); err != nil {
			c.Life.Fail(err)
		}
		if !c.Mesh.Changed.Wait(c.Life.Context(), interval) {
			return
		}
		if since := time.Since(lastJoin); since > wholeRejoin || since > rejoin && d.missesAnyone() {
			lastJoin, rejoin = time.Now(), min(2*rejoin, missingRejoin)
			go d.join()
		}
	}
}

func (d *Discovery) join() { d.config.Mesh.Pool.Join(d.config.Life.Context(), d.config.seeds()) }

func (d *Discovery) missesAnyone() bool {
	members, pool := d.config.Group.Members(), d.config.Mesh.Pool
	return len(members) == 0 || len(d.config.Seeds) > 0 && len(pool.Alive()) == 1 ||
		slices.ContainsFunc(members, func(member raft.Server) bool {
			seen, _ := pool.Node(string(member.ID))
			return !seen.Alive
		})
}

// RememberPeers lets a node find its cluster again when its seeds have gone. It also tells a damaged node
// that it is not alone, so the seeds stand in for members that gossip has yet to show.
func (d *Discovery) RememberPeers() error {
	members, remembered := d.config.Group.Members(), d.config.Dir.Identity().Peers
	var peers []string
	for _, member := range members {
		seen, known := d.config.Mesh.Pool.Node(string(member.ID))
		if known && seen.ID != d.config.ID {
			peers = append(peers, seen.Gossip.String())
		}
	}
	if len(peers) < len(members)-1 { // one that we have not met since our start may be among the remembered
		peers = append(peers, remembered...)
	}
	if len(peers) == 0 && len(members) > 1 {
		for _, seed := range d.config.Seeds {
			peers = append(peers, net.JoinHostPort(seed.Host, strconv.Itoa(int(seed.Port))))
		}
	}
	slices.Sort(peers)
	if peers = slices.Compact(peers); len(members) == 0 || slices.Equal(peers, remembered) {
		return nil
	}
	return d.config.Dir.Update(func(i *datadir.Identity) { i.Peers = peers })
}

// refuseForeign refuses a directory whose node finds itself alone among another cluster's
// nodes. If each of two is alone, the one that started later gives way.
func (d *Discovery) refuseForeign(cluster string) error {
	id, pool := d.config.ID, d.config.Mesh.Pool
	self, _ := pool.Node(id)
	var strangers []gossip.Node
	for _, node := range pool.Alive() {
		if node.Cluster == cluster && node.ID != id {
			return nil
		}
		if node.Cluster != cluster && node.Cluster != "" && node.ID != id {
			strangers = append(strangers, node)
		}
	}
	if len(strangers) == 0 || len(strangers) == 1 && strangers[0].Started >= self.Started {
		return nil
	}
	return fmt.Errorf("data directory %s is %w: it belongs to %s, and node %s at %s to %s; "+
		"use this node's own directory, or an empty one to join as a new node",
		d.config.Dir, ErrForeign, cluster, strangers[0].Name, strangers[0].Gossip, strangers[0].Cluster)
}

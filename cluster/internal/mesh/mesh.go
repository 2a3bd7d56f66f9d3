package mesh

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/singleflight"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/internal/logtime"
	"github.com/sluicemq/sluice/cluster/internal/peer"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// Config ties a Mesh to its host.
type Config struct {
	ID    string
	Dir   *datadir.Dir
	Life  *lifetime.Lifetime
	Clock *logtime.Clock
	// IsLeader reports whether this node's clock is the one that the others follow.
	IsLeader func() bool
}

// Mesh can be given handlers at once. The rest needs Listen and Gossip first.
type Mesh struct {
	Topics peer.Topics
	Link   *peer.Link
	Pool   *gossip.Pool
	// Changed is notified when gossip brings news, or this node has some to spread.
	Changed wait.Notifier

	config  Config
	calls   *peer.Calls
	probing singleflight.Group
	reports sync.Map // the last from each node, by id
}

// New opens no socket.
func New(config Config) *Mesh { return &Mesh{config: config, Changed: wait.NewNotifier()} }

// Listen binds the peer port. Connections wait until Link is served.
func (m *Mesh) Listen(config peer.Config) (err error) {
	config.ID, config.Cluster = m.config.ID, m.cluster
	config.Resolve = func(id string) (netip.AddrPort, bool) {
		node, known := m.Pool.Node(id)
		return node.Peer(), known
	}
	if m.Link, err = peer.Listen(config); err == nil {
		m.calls = peer.NewCalls(m.Link, &m.Topics)
	}
	return err
}

// Gossip binds the gossip port, and follows Listen.
func (m *Mesh) Gossip(config gossip.Config) (err error) {
	config.Card.ID, config.Card.PeerPort, config.Changed = m.config.ID, m.Link.Port(), m.Changed.Notify
	m.Pool, err = gossip.Start(m.config.Life.Context(), config)
	return err
}

// Close takes the host off the network. It may be called at any stage, and again.
func (m *Mesh) Close() {
	if m.Link != nil {
		_ = m.Link.Close() // a listener has nothing to report
	}
	if m.Pool != nil {
		_ = m.Pool.Close()
	}
}

func (m *Mesh) cluster() string { return m.config.Dir.Identity().Cluster }

// Neighbours are the other running nodes of this node's cluster, members or not. A node that has
// lost its identity takes any cluster that shares its secret for its own.
func (m *Mesh) Neighbours() (nodes roster.Roster) {
	cluster := m.cluster()
	for _, node := range m.Pool.Alive() {
		if node.ID != m.config.ID && (node.Cluster == cluster || cluster == "") {
			nodes = append(nodes, roster.Server(node.ID, node.Name, raft.Voter))
		}
	}
	return nodes
}

// Newcomers are the running nodes that wish to join the members and never have.
func (m *Mesh) Newcomers(members roster.Roster) []gossip.Node {
	cluster := m.cluster()
	return slices.DeleteFunc(m.Pool.Alive(), func(node gossip.Node) bool {
		return members.Has(node.ID) || node.Admitted || node.Cluster != "" && node.Cluster != cluster
	})
}

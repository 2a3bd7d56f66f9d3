package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/singleflight"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/peer"
	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

// Host is one member of a cluster.
type Host struct {
	config Config
	id     string
	seeds  []gossip.Seed
	log    *slog.Logger
	clock  *clock

	// On disk.
	dir       *datadir.Dir
	entries   *raftlog.Store
	snapshots *snapshot.Store
	disks     disks

	// How far the disk can be trusted.
	health    health
	franchise franchise
	// sidelined is the damage for which the node runs without its data. It is set by Open.
	sidelined error
	// findings is what Open found amiss with the log, for Start to record.
	findings raftlog.Findings
	// stateBlemish is the same for the state.
	stateBlemish error

	// On the network; set once started is.
	started   atomic.Bool
	link      *peer.Link
	calls     *peer.Calls
	topics    peer.Topics
	pool      *gossip.Pool
	transport *raftnet.Transport
	raft      *raft.Raft

	// A command's way.
	outbox  outbox
	intake  atomic.Pointer[intake] // the latest; it is open only on the leader
	replica replica

	// Who leads.
	reign   atomic.Pointer[reign]
	changed signal // fires when reign or intake does
	doubt   bell   // of watchLeader
	vigil   vigil

	// Who belongs.
	allegiance allegiance
	changing   sync.Mutex // held by the leader while it changes members or hands over
	rediscover bell
	reveal     func()        // lets a node replicate once it knows that it is no copy
	level      atomic.Uint32 // the highest that Level has returned
	probing    singleflight.Group
	reports    sync.Map // the last report from each node, by id

	tickWanted, snapshotWanted atomic.Bool

	// Stopping.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	leaving  atomic.Bool
	tasks    sync.WaitGroup
	teardown func() error
}

// Open locks and examines the data directory, and writes nothing to it. Unless the node is
// Sidelined, the caller then opens its state machine in Dir/state. It calls Start either way.
// Close or Kill releases the directory, started or not.
func Open(config Config) (*Host, error) {
	seeds, err := config.complete()
	if err != nil {
		return nil, err
	}
	dir, err := datadir.Open(config.Dir)
	if err != nil {
		return nil, err
	}
	n := &Host{
		config: config, seeds: seeds, log: config.Logger, dir: dir,
		clock: newClock(faults.WallClock(config.Name)), doubt: newBell(), rediscover: newBell(),
	}
	if err = n.claim(); err == nil {
		err = n.triage()
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	n.id, n.health.scrubbed = dir.Identity().ID, time.Now()
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.outbox.wake, n.replica.node, n.teardown = newBell(), n, sync.OnceValue(n.tearDown)
	n.reign.Store(n.newReign("", "", 0))
	return n, nil
}

// claim settles what the directory and the Config must agree on.
func (n *Host) claim() (err error) {
	config, stored := &n.config, n.dir.Identity().LogStore
	config.LogStore = cmp.Or(config.LogStore, stored, raftlog.WAL)
	if stored != "" && stored != config.LogStore {
		return fmt.Errorf("data directory %s keeps its log in %s, not %s; leave the log store unset, or replace this node with an empty one",
			config.Dir, stored, config.LogStore)
	}
	if config.keepsSecret = len(config.Secret) == 0; config.keepsSecret {
		config.Secret, err = keptSecret(n.dir)
	}
	return err
}

// Start listens and returns without waiting for a leader. If it fails, the node is closed.
// The machine's methods may be called before it returns.
func (n *Host) Start(machine StateMachine) error {
	if err := n.start(machine); err != nil {
		n.cancel(err)
		return errors.Join(err, n.teardown())
	}
	return nil
}

func (n *Host) start(machine StateMachine) (err error) {
	var log raftStore = raft.NewInmemStore()
	tasks := []func(){n.discover, n.checkStanding, n.tendDamage}
	if n.sidelined == nil {
		if err := n.openData(machine); err != nil {
			return err
		}
		log = raftLog{n.entries, n}
		tasks = append(tasks, n.acceptForwarders, n.forward, n.followReigns, n.watchLeader, n.retain, n.watchMachine,
			n.watchDisk, n.seekFranchise, n.followRebuild, n.scrub, n.compareReplicas)
	}
	if err := n.listen(); err != nil {
		return err
	}
	libraryLog := libraryLogger(n.log)
	n.transport = raftnet.New(raftnet.Config{
		Link: n.link, Address: raftnet.Address(n.id, n.config.Name), Logger: libraryLog, Room: n.replica.hasRoom,
		PrecedesLog: n.precedesLog, Holds: n.holds, MayElect: n.franchise.allows, Resnapshot: n.resnapshot,
	})
	n.raft, err = raft.NewRaft(raftConfig(n.id, libraryLog), &n.replica, log, log, n.snapshots, n.transport)
	if err = cmp.Or(n.Err(), err); err != nil {
		return err
	}
	if len(n.members()) > 0 && n.dir.Identity().Cluster == "" { // a founder that crashed between its two writes
		if err := n.belongTo(datadir.NewID()); err != nil {
			return err
		}
	}
	if err := n.refuseSoleDoubt(); err != nil {
		return err
	}
	n.transport.Attach(n.raft)
	n.started.Store(true)
	context.AfterFunc(n.ctx, n.disconnect)
	for _, task := range append(tasks, n.link.Serve) {
		n.tasks.Go(task)
	}
	return nil
}

func (n *Host) listen() (err error) {
	config, identity := n.config, n.dir.Identity()
	n.link, err = peer.Listen(peer.Config{
		ID: n.id, Name: config.Name, Secret: config.Secret, Network: config.Network, Logger: n.log,
		Bind:    netip.AddrPortFrom(config.Bind, uint16(config.PeerPort)),
		Cluster: func() string { return n.dir.Identity().Cluster },
		Admit:   n.admitPeer,
		Resolve: func(id string) (netip.AddrPort, bool) {
			node, known := n.pool.Node(id)
			return node.Peer(), known
		},
	})
	if err != nil {
		return err
	}
	if n.sidelined != nil {
		n.link.Suspend()
		config.Expect, identity.Admitted = 0, true // so that nobody founds a cluster with it, or admits it
	}
	hidden := n.mayBeCopy()
	if hidden {
		n.reveal = n.link.Suspend()
	}
	n.topics.Handle(topicProbe, n.answerProbe)
	n.topics.Handle(topicDigests, n.answerDigests)
	n.topics.Handle(topicPledge, n.answerPledge)
	n.topics.Handle(topicCommit, n.asLeader(n.answerCommit))
	n.topics.Handle(topicRemove, n.asLeader(n.answerRemove))
	n.topics.Handle(topicTransfer, n.asLeader(n.answerTransfer))
	n.calls = peer.NewCalls(n.link, &n.topics)
	n.pool, err = gossip.Start(n.ctx, gossip.Config{
		Card: gossip.Card{
			ID: n.id, Boot: identity.Boots, Name: config.Name, PeerPort: n.link.Port(), Expect: config.Expect,
			Cluster: identity.Cluster, Admitted: identity.Admitted, Started: time.Now().UnixMilli(),
		},
		Bind:      netip.AddrPortFrom(config.Bind, uint16(config.GossipPort)),
		Advertise: config.Advertise, Secret: config.Secret, Network: config.Network, Hidden: hidden, Changed: n.rediscover.ring, Logger: n.log,
	})
	return err
}

// GossipAddr is what other nodes put in Config.Join. It is empty before Start.
func (n *Host) GossipAddr() string {
	if !n.started.Load() {
		return ""
	}
	return n.pool.Address().String()
}

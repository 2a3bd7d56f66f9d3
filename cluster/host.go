package cluster

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/cluster/internal/discovery"
	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/health"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/internal/logtime"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/peer"
	"github.com/sluicemq/sluice/cluster/internal/repair"
	"github.com/sluicemq/sluice/cluster/internal/rescue"
	"github.com/sluicemq/sluice/cluster/internal/wait"
	"github.com/sluicemq/sluice/cluster/internal/watch"
	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/cluster/stall"
)

// Host is one node of a cluster.
type Host struct {
	config Config
	id     string
	life   *lifetime.Lifetime

	dir     *datadir.Dir
	storage *repair.Storage
	health  *health.State

	clock     *logtime.Clock
	mesh      *mesh.Mesh
	group     *group.Group
	discovery *discovery.Discovery
	rebuilder repair.Rebuilder

	logDisk, stateDisk stall.Gauge
	pauses             stall.PauseDetector

	started atomic.Bool
	// short says that the disk has little room, and full that it has none above its reserve.
	short, full atomic.Bool
	// closing is held to release the files. closed is the outcome, once that has been tried.
	closing wait.Slot
	closed  *error
}

// Open locks and examines the data directory, and writes nothing to it. Unless the node is
// Sidelined, the caller then opens its state machine in Dir/state. It calls Start either way.
// Close or Kill releases the directory, started or not.
func Open(config Config) (*Host, error) {
	seeds, err := config.complete()
	if err != nil {
		return nil, err
	}
	dir, err := datadir.Open(disk.On(config.Files), config.Dir)
	if err != nil {
		return nil, err
	}
	h := &Host{config: config, dir: dir, clock: logtime.New(config.guessLogTime())}
	h.life = lifetime.New(h.failing)
	h.health = health.New(dir, h.life, config.Logger, config.WallClock)
	keptSecret, err := h.config.agreeWith(dir)
	if err == nil {
		h.storage, err = repair.Triage(repair.Config{
			Name: config.Name, Dir: dir, Examiner: config.Examiner, KeptSecret: keptSecret, HasSeeds: len(seeds) > 0, Damage: config.Damage,
			Log: raftlog.Config{
				Kind: h.config.LogStore, Node: config.Name, Disk: &h.logDisk, Failed: h.failNow, Logger: libraryLogger(config.Logger),
			},
			Health: h.health, WallClock: config.WallClock, Logger: config.Logger,
		})
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	h.id = dir.Identity().ID // triage may have renewed it
	h.assemble(seeds)
	return h, nil
}

// assemble makes the parts that callers may use before Start.
func (h *Host) assemble(seeds []gossip.Seed) {
	c := h.config
	h.mesh = mesh.New(mesh.Config{ID: h.id, Dir: h.dir, Life: h.life, Clock: h.clock, IsLeader: func() bool { return h.group.IsLeader() }})
	h.mesh.Topics.Handle(mesh.TopicProbe, h.answerProbe)
	h.group = group.New(group.Config{
		ID: h.id, Name: c.Name, Level: c.Level, Voters: c.Voters, Retention: c.retention, CaughtUp: h.caughtUp, Diverged: h.diverged,
		Mesh: h.mesh, Health: h.health, Clock: h.clock, Pauses: &h.pauses, Life: h.life, Logger: c.Logger, RaftLogger: libraryLogger(c.Logger),
	})
	h.discovery = discovery.New(discovery.Config{
		ID: h.id, Name: c.Name, Seeds: seeds, Expect: c.Expect, Voters: c.Voters, Sidelined: h.Sidelined(), Ready: h.Ready,
		Dir: h.dir, Mesh: h.mesh, Group: h.group, Life: h.life, Logger: c.Logger,
	})
	h.rebuilder = repair.Rebuilder{ID: h.id, Storage: h.storage, Group: h.group, Mesh: h.mesh, Life: h.life}
}

// Group is the Raft group that this host runs.
func (h *Host) Group() *group.Group { return h.group }

// Start listens and returns without waiting for a leader. If it fails, the node is closed.
// The machine's methods may be called before it returns.
func (h *Host) Start(machine group.StateMachine) error {
	if err := h.start(machine); err != nil {
		h.life.End(err)
		return errors.Join(err, h.teardown())
	}
	return nil
}

func (h *Host) start(machine group.StateMachine) error {
	log := h.config.Logger
	poll := repair.VoterPoll{ID: h.id, Dir: h.dir, Votes: &h.health.Votes, Group: h.group, Mesh: h.mesh, Life: h.life, Logger: log}
	comparison := &watch.Comparison{
		ID: h.id, Digests: h.group.Digests(), Members: h.group.Members, Diverged: h.diverged,
		Mesh: h.mesh, Health: h.health, Life: h.life, Logger: log,
	}
	h.mesh.Topics.Handle(mesh.TopicDigests, comparison.Answer)

	if err := h.load(machine); err != nil {
		return err
	}
	for _, step := range []func() error{h.listen, h.group.Connect, h.discovery.Founding.Resume, poll.RefuseOnlyVoter} {
		if err := step(); err != nil {
			return err
		}
	}
	h.started.Store(true)
	h.group.Start()
	context.AfterFunc(h.life.Context(), h.disconnect)
	h.life.Go(h.discovery.Run, h.discovery.WatchMembership, h.rebuilder.Run, h.mesh.Link.Serve)
	if h.Sidelined() {
		return nil
	}
	stalls := watch.Stalls{
		Log: &h.logDisk, State: &h.stateDisk, BusyFor: h.group.BusyFor, Applying: h.group.Applying, Suspend: h.mesh.Link.Suspend,
		Pauses: &h.pauses, Health: h.health, Life: h.life, Logger: log,
	}
	scrubber := repair.Scrubber{Storage: h.storage, State: machine.Scrub, Life: h.life}
	h.life.Go(stalls.WatchMachine, stalls.WatchDisk, poll.Run, h.rebuilder.LogProgress, scrubber.Run, comparison.Run)
	return nil
}

// load opens the node's data, and gives it to the group.
func (h *Host) load(machine group.StateMachine) error {
	s := h.storage
	if h.Sidelined() {
		return h.group.Load(s.Log, s.Snapshots, nil, 0)
	}
	if h.short.Load() {
		h.noteRoomNotMade(s.DropPinnedFiles(machine.Applied().Index, machine.Checkpoint))
	}
	if err := s.Open(); err != nil {
		return err
	}
	if err := s.RestoreState(machine.Applied().Index, machine.Restore); err != nil {
		return err
	}
	if h.full.Load() {
		h.noteRoomNotMade(s.DropAppliedLog(machine.Applied().Index, machine.Checkpoint))
	}
	if err := h.group.Load(s.Log, s.Snapshots, machine, h.dir.Identity().Boots); err != nil {
		return err
	}
	h.health.Resume(s.Log.Ballot().Term)
	return rescue.SkipIDs(h.dir, s.Log, s.Snapshots.Newest(), h.config.guessLogTime())
}

// noteRoomNotMade lets the start go on, as it may fit all the same.
func (h *Host) noteRoomNotMade(err error) {
	if err != nil {
		h.config.Logger.Warn("cannot free the space that the snapshot and the log hold", "error", err)
	}
}

func (h *Host) listen() error {
	c, identity := h.config, h.dir.Identity()
	err := h.mesh.Listen(peer.Config{
		Name: c.Name, Secret: c.Secret, Network: c.Network, Logger: c.Logger,
		Bind: netip.AddrPortFrom(c.Bind, uint16(c.PeerPort)), Admit: h.discovery.Founding.AdmitPeer,
	})
	if err != nil {
		return err
	}
	if h.Sidelined() {
		h.mesh.Link.Suspend()
		c.Expect, identity.Admitted = 0, true // so that nobody founds a cluster with it, or admits it
	}
	return h.mesh.Gossip(gossip.Config{
		Card: gossip.Card{
			Boot: identity.Boots, Name: c.Name, Expect: c.Expect, Clients: c.ClientAddresses,
			Cluster: identity.Cluster, Admitted: identity.Admitted, Started: c.WallClock().UnixMilli(),
		},
		Bind:      netip.AddrPortFrom(c.Bind, uint16(c.GossipPort)),
		Advertise: c.Advertise, Secret: c.Secret, Network: c.Network, Hidden: h.discovery.Twins.Hide(), Logger: c.Logger,
	})
}

func (h *Host) caughtUp() error {
	if !h.dir.Identity().Admitted { // one that is admitted and remembers no peers takes itself for a lone node
		if err := h.discovery.RememberPeers(); err != nil {
			return err
		}
	}
	changed, err := h.health.CaughtUp()
	if changed {
		h.mesh.Changed.Notify()
	}
	return err
}

// GossipAddr is what other nodes put in Config.Join. It is empty before Start.
func (h *Host) GossipAddr() string {
	if !h.started.Load() {
		return ""
	}
	return h.mesh.Pool.Address().String()
}

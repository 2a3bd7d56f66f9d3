package group

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/health"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/internal/logtime"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/cluster/stall"
)

const (
	// raftTimeout is Raft's own patience with a leader, an election and a quorum. It is long,
	// to outlast a stalled disk; failover is quick because election.go does not wait for it.
	raftTimeout = 3 * time.Second
	// leaveTimeout bounds each of the two steps of Leave.
	leaveTimeout = 1500 * time.Millisecond
)

// Config is what a host tells and lends a group.
type Config struct {
	// ID and Name are the node's.
	ID, Name string
	// Level numbers the set of commands that this build can apply.
	Level uint32
	// Voters is the most members that vote.
	Voters int
	// Retention is the usual one if zero.
	Retention Retention

	// CaughtUp is called when the replica is known to have every entry that was confirmed before this run.
	CaughtUp func() error
	// Diverged stops a node whose log has forked, and returns why.
	Diverged func(cause string) error

	Mesh       *mesh.Mesh
	Health     *health.State
	Clock      *logtime.Clock
	Pauses     *stall.PauseDetector
	Life       *lifetime.Lifetime
	Logger     *slog.Logger
	RaftLogger hclog.Logger
}

// Group is one node's part in one Raft group. Its host calls Load, Connect and Start, in that
// order, and in the end Disconnect and Shutdown. What a server calls is safe at any stage.
type Group struct {
	core       *core
	outbox     *outbox
	applier    *applier
	leaders    *leaderTracker
	requests   *requests
	sequencer  *sequencer
	elector    *elector
	handover   *handover
	membership *membership
	retainer   *retainer
	// cutOffAt is when an erasure last took a snapshot from its reader. Erasures come one at a time.
	cutOffAt time.Time
}

// New touches neither disk nor network. Each part is given only parts that come before it.
func New(config Config) *Group {
	c := &core{Config: config}
	g := &Group{core: c, outbox: newOutbox(), leaders: newLeaderTracker(c)}
	g.applier = &applier{core: c, outbox: g.outbox}
	g.requests = &requests{core: c, leaders: g.leaders, applier: g.applier}
	g.sequencer = &sequencer{core: c, applier: g.applier}
	g.elector = &elector{core: c, leaders: g.leaders}
	g.handover = &handover{core: c, sequencer: g.sequencer}
	g.membership = &membership{core: c, applier: g.applier, requests: g.requests, handover: g.handover}
	g.retainer = &retainer{core: c, applier: g.applier, limits: cmp.Or(config.Retention, usualRetention())}

	topics := &config.Mesh.Topics
	topics.Handle(mesh.TopicCommit, g.requests.asLeader(g.requests.answerCommit))
	topics.Handle(mesh.TopicRemove, g.requests.asLeader(g.membership.answerRemove))
	topics.Handle(mesh.TopicTransfer, g.requests.asLeader(g.membership.answerTransfer))
	topics.Handle(mesh.TopicTick, g.requests.asLeader(g.sequencer.answerTick))
	return g
}

// Load takes up from the machine's stored state. boots counts the node's starts, this one too.
// The machine of a sidelined node is never called.
func (g *Group) Load(log *raftlog.Store, snapshots *snapshot.Store, machine StateMachine, boots uint32) error {
	g.core.entries, g.core.snapshots = log, snapshots
	if g.core.Health.Sidelined() {
		return nil
	}
	return g.applier.resume(machine, boots)
}

// Connect brings up Raft on the peer link. It hears from no other node until Start.
func (g *Group) Connect() (err error) {
	c := g.core
	var log raftStore = logStore{c.entries, c, g.applier}
	if c.Health.Sidelined() {
		log = raft.NewInmemStore()
	}
	c.transport = raftnet.New(raftnet.Config{
		Link: c.Mesh.Link, Address: raftnet.Address(c.ID, c.Name), Logger: c.RaftLogger, Room: g.applier.hasRoom,
		PrecedesLog: c.precedesLog, Holds: c.holds, MayElect: c.Health.Votes.Allows,
		Resnapshot: func() {
			g.retainer.wanted.Store(true)
			g.sequencer.tick()
		},
	})
	c.raft, err = raft.NewRaft(raftConfig(c.ID, c.RaftLogger), g.applier, log, log, c.snapshots, c.transport)
	return cmp.Or(c.Life.Err(), err)
}

func raftConfig(id string, logger hclog.Logger) *raft.Config {
	return &raft.Config{
		ProtocolVersion:    raft.ProtocolVersionMax,
		LocalID:            raft.ServerID(id),
		Logger:             logger,
		HeartbeatTimeout:   raftTimeout,
		ElectionTimeout:    raftTimeout,
		LeaderLeaseTimeout: raftTimeout,
		// An idle leader sends an empty append every one to two of these, so they are
		// also the signs of life that leaderSilence is measured against.
		CommitTimeout:    100 * time.Millisecond,
		MaxAppendEntries: 16,
		BatchApplyCh:     true,
		// Raft would snapshot and trim by count; retention.go does both by bytes.
		SnapshotInterval:         time.Hour,
		SnapshotThreshold:        math.MaxUint64,
		TrailingLogs:             math.MaxUint64,
		NoSnapshotRestoreOnStart: true,
		NoLegacyTelemetry:        true,
	}
}

// Start returns without waiting for a leader.
func (g *Group) Start() {
	c := g.core
	c.transport.Attach(c.raft)
	c.started.Store(true)
	if c.Health.Sidelined() {
		return
	}
	forwarder := &forwarder{core: c, outbox: g.outbox, leaders: g.leaders, sequencer: g.sequencer}
	c.Life.Go(receiver{c, g.sequencer}.run, forwarder.run, func() { g.leaders.run(g.lead) }, g.elector.run, g.retainer.run)
}

// lead does the leader's work for one term.
func (g *Group) lead(l *leadership) {
	c := g.core
	if !c.Clock.Settled() {
		// Any peer that has been running knows log time. If none has, the whole cluster
		// was down, and only the wall clock can say for how long.
		c.Mesh.ProbeAll(l.ctx, c.members(), clockProbeTimeout)
		c.Clock.Settle(c.Clock.Now())
	}
	c.Life.Go(func() { g.membership.reconcile(l) })
	g.sequencer.run(l)
}

// Bootstrap writes the first entry of a new group.
func (g *Group) Bootstrap(founders roster.Roster) error {
	return g.core.raft.BootstrapCluster(raft.Configuration{Servers: founders}).Error()
}

// Leave logs the end of the node's incarnation and hands over leadership, if it quickly can.
func (g *Group) Leave() {
	g.endIncarnation()
	c, voters := g.core, g.core.members().Voters()
	if g.leaders.leading() == nil || len(voters) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(c.Life.Context(), leaveTimeout)
	defer cancel()
	if err := g.handover.toOneOf(ctx, voters); err != nil {
		c.Logger.Info("stopping without a handover", "reason", err)
		return
	}
	g.leaders.awaitOther(ctx) // the successor may need our vote
}

func (g *Group) endIncarnation() {
	c, l := g.core, g.leaders.current()
	if l.leader == "" || l.brokenAt.Load() != nil || l.leader == c.ID && !c.hasQuorum() {
		return
	}
	ctx, cancel := context.WithTimeout(c.Life.Context(), leaveTimeout)
	defer cancel()
	g.outbox.finish()
	g.applier.progress.Await(ctx, func() bool { return g.applier.incarnation.Load() == 0 })
}

// Disconnect stops Raft's traffic at once.
func (g *Group) Disconnect() {
	if transport := g.core.transport; transport != nil {
		_ = transport.Close() // it has nothing to report
	}
}

// Shutdown returns once Raft will call neither the machine nor the log again.
func (g *Group) Shutdown() {
	if r := g.core.raft; r != nil {
		_ = r.Shutdown().Error() // always nil
	}
}

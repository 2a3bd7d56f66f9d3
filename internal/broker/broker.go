package broker

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/periodic"
	"github.com/sluicemq/sluice/internal/presence"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
)

const (
	// watchEvery is the grain of timeouts, recalls and probes.
	watchEvery = 10 * time.Millisecond
	// visitsPerWatch bounds how many of each kind of thing one watch looks at. With more, they take turns.
	visitsPerWatch = 1024
	// maxProposals bounds the unanswered requests that hold no memory budget of their own.
	// Beyond it new work is shed; acks and releases always pass.
	maxProposals = 1 << 17
	// electionGrace is how long without a leader new work is still taken, to wait out an election.
	electionGrace = 2 * time.Second
	// leaderlessLimit is how long without a leader the sessions last.
	leaderlessLimit = 5 * time.Second
)

var errStopping = refusal.NotNow("this node is stopping; connect to another")

// Broker is one node's side of the queues.
type Broker struct {
	config    Config
	replica   *replica.Replica
	proposals *replica.Proposals
	auth      *auth.Authenticator
	recorder  Recorder
	parties   *presence.Registry
	draining  atomic.Bool
	// selective is fsm.View.Selective as of the last entry, for those who would take the lock only to ask.
	selective atomic.Bool

	// The rest is under the replica's lock.
	sessions  sessions
	memory    memory
	admission *admission
	consumers map[uint64]*consumer
	// holders has the consumers that hold messages, and readers each consumer under each of its queues.
	holders    rotation[*consumer]
	readers    *btree.BTreeG[reader]
	crowds     crowds
	merges     merges
	selections selections
	scans      scans
	ephemerals ephemerals
}

// New returns the broker of a replica that has not started. The config must be Complete.
func New(config Config, r *replica.Replica, a *auth.Authenticator, recorder Recorder) *Broker {
	b := &Broker{
		config:     config,
		replica:    r,
		proposals:  r.Proposals(),
		auth:       a,
		recorder:   recorder,
		parties:    presence.NewRegistry(),
		sessions:   sessions{all: map[*Session]struct{}{}, byUser: map[string]int{}},
		memory:     newMemory(config),
		consumers:  map[uint64]*consumer{},
		crowds:     crowds{},
		merges:     merges{sources: map[uint64]*source{}},
		readers:    btree.NewG(32, reader.before),
		selections: selections{byNumber: map[uint64]*selection{}, byQueue: map[destination.Name][]*selection{}},
		scans:      scans{replica: r, queued: map[scanner]bool{}},
		ephemerals: ephemerals{byNumber: map[uint64]*Session{}, watchers: map[*Session]struct{}{}},
	}
	b.admission = newAdmission(r)
	r.Watch(replica.Hooks{BeforeAnswers: b.deliver, AfterAnswers: b.followEntry, Lost: func() {
		b.endSessions(refusal.NotNow("this node fell out of step with the cluster; connect again"))
		b.merges.coverage = coverage{} // entries may now be skipped, for a snapshot
	}})
	return b
}

// MaxMessage is the largest body that the node accepts.
func (b *Broker) MaxMessage() int { return b.config.MaxMessage }

// MaxTransaction is the most that the messages of a transaction may cost together.
func (b *Broker) MaxTransaction() int {
	return max(transactionBytes, b.config.MaxMessage+maxEnvelope+message.Overhead)
}

// Ready returns nil if the node is in a cluster with a leader, caught up and not stopping.
func (b *Broker) Ready() error { return b.unready(0).OrNil() }

// Accepting is Ready for new work, which can wait out a short election.
func (b *Broker) Accepting() error { return b.unready(electionGrace).OrNil() }

func (b *Broker) unready(grace time.Duration) *refusal.Error {
	if b.draining.Load() {
		return errStopping
	}
	return b.auth.Unready(grace)
}

// shedding refuses new work on a node that already awaits more answers than it should.
func (b *Broker) shedding() *refusal.Error {
	if b.proposals.Open() < maxProposals {
		return nil
	}
	return overloaded("this node has too many requests in flight; retry shortly, or spread the load over the nodes")
}

// Run does the local work that only the passing of time calls for, until ctx ends.
func (b *Broker) Run(ctx context.Context) { periodic.Run(ctx, watchEvery, b.watch) }

func (b *Broker) watch() {
	host := b.replica.Host()
	b.replica.Lock()
	defer b.replica.Unlock()
	if unfit := host.Unfit(); unfit != nil {
		b.endSessions(refusal.NotNow(unfit.Error()))
		return
	}
	if leader, since := b.replica.Group().Leader(); leader == "" && since > leaderlessLimit {
		b.endSessions(refusal.NotNow("the cluster has had no leader for " + leaderlessLimit.String() +
			"; check that a majority of the nodes are running and can reach each other"))
		return
	}
	b.memory.hurryBorrowers()
	b.admission.serveSome(visitsPerWatch)
	b.admission.expire(visitsPerWatch)
	b.holders.visit(visitsPerWatch, (*consumer).watch)
}

// Drain turns new sessions away, asks the others to move, and waits for that or for ctx.
func (b *Broker) Drain(ctx context.Context) {
	b.replica.Lock()
	b.draining.Store(true)
	for s := range b.sessions.all {
		s.drain()
	}
	b.replica.Unlock()
	_ = periodic.Until(ctx, watchEvery, func() bool { // Close ends those that stay
		b.replica.Lock()
		defer b.replica.Unlock()
		return len(b.sessions.all) == 0
	})
}

// Close ends every session.
func (b *Broker) Close() {
	b.replica.Lock()
	defer b.replica.Unlock()
	b.draining.Store(true)
	b.endSessions(errStopping)
}

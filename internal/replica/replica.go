package replica

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/periodic"
	"github.com/sluicemq/sluice/internal/refusal"
)

// errStopped is the answer of a replica whose state is closed.
var errStopped = refusal.NotNow("this node has stopped; ask another")

// Hooks are told what happens to the replica, under its lock. Any may be nil.
type Hooks struct {
	// BeforeAnswers and AfterAnswers get the effects of each entry, on either side of the answers to
	// this node's proposals.
	BeforeAnswers, AfterAnswers func(*fsm.Effects)
	// Lost says that the node's incarnation is over. Its open proposals are refused next.
	Lost func()
}

// Replica is one node's copy of the state.
type Replica struct {
	host          *cluster.Host
	group         *group.Group
	name, version string
	logger        *slog.Logger
	halt          func(cause error)
	files         *files
	// writer has a token while an entry is applied or the changes are written back. It makes the
	// two exclude each other, so that a write-back needs no lock while it waits for the disk.
	writer chan struct{}

	mu sync.Mutex
	// machine stays readable, from memory, while its disk is being replaced and after that is closed.
	machine   *fsm.Machine
	closed    bool
	restoring atomic.Bool
	// now is log time as of the latest Lock; reading it anew for every message would cost more than
	// the precision is worth.
	now       int64
	proposals Proposals
	space     space
	hooks     []Hooks
	witnessed fsm.IncidentKind

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open opens the node's data directory and the state in it. Halt ends the process when the state
// cannot be read or written or Apply panics, and must not return. Start must follow.
func Open(config cluster.Config, halt func(cause error)) (*Replica, error) {
	config.Files = cmp.Or(config.Files, vfs.Default)
	config.Examiner, config.Level = Examiner{config.Files}, uint32(codec.Latest)
	host, err := cluster.Open(config)
	if err != nil {
		return nil, err
	}
	r := &Replica{host: host, group: host.Group(), name: config.Name, version: config.Version, logger: config.Logger, halt: halt, writer: make(chan struct{}, 1)}
	r.proposals = Proposals{replica: r, pending: map[uint64]Proposal{}}
	ballast := newBallast(config.Files, config.Dir, config.Logger)
	makeRoom(&config, host, ballast)
	if r.files, r.machine, err = openFiles(&config, host, halt); err != nil {
		return nil, errors.Join(err, host.Close())
	}
	r.space = space{replica: r, ballast: ballast, fresh: !r.State().Accounts().HasDefaults()}
	r.space.measure()
	return r, nil
}

// Watch adds hooks, which are called in the order they were added. It comes before Start.
func (r *Replica) Watch(hooks Hooks) { r.hooks = append(r.hooks, hooks) }

// Start joins the cluster. It does not wait for a leader. If it fails, the replica is closed.
func (r *Replica) Start() error {
	if err := r.host.Start(stateMachine{r}); err != nil {
		return errors.Join(err, r.host.Close(), r.closeState())
	}
	r.files.disk.use((*store.Disk).Resume) // not sooner, as opening the log may take more room than a compaction spares
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	r.background.Go(func() { periodic.Run(ctx, measureEvery, r.space.measure) })
	reclaimer := &reclaimer{replica: r}
	r.background.Go(func() { periodic.Run(ctx, reclaimEvery, func() { reclaimer.reclaim(ctx) }) })
	eraser := &eraser{replica: r}
	r.background.Go(func() { periodic.Run(ctx, eraseCheck, func() { eraser.check(ctx) }) })
	r.background.Go(func() { periodic.Run(ctx, levelEvery, r.watchLevel) })
	return nil
}

// Close stops the node's part in the cluster by way of leave, and then closes the state.
func (r *Replica) Close(leave func() error) error {
	r.stop()
	r.background.Wait()
	return errors.Join(leave(), r.closeState())
}

func (r *Replica) closeState() error {
	r.writer <- struct{}{}
	defer func() { <-r.writer }()
	r.Lock()
	r.lose()
	r.closed = true
	r.Unlock()
	return r.files.disk.close()
}

// Host is the node's part in the cluster.
func (r *Replica) Host() *cluster.Host { return r.host }

// Group is the Raft group that replicates the state.
func (r *Replica) Group() *group.Group { return r.group }

// Name is the node's.
func (r *Replica) Name() string { return r.name }

// Version is that of the build.
func (r *Replica) Version() string { return r.version }

// Lock guards the state, and all that must change in step with it. Its holder must not wait for
// anything.
func (r *Replica) Lock() {
	r.mu.Lock()
	r.now = r.group.Now()
}

// Unlock ends what Lock began. What was read from the state is no longer good.
func (r *Replica) Unlock() { r.mu.Unlock() }

// Now is log time. The lock must be held.
func (r *Replica) Now() int64 { return r.now }

// State is good for as long as the lock is held. It has only what is in memory; see Look.
func (r *Replica) State() fsm.View { return r.machine.View() }

// Proposals may be used while the lock is held.
func (r *Replica) Proposals() *Proposals { return &r.proposals }

// Unready says why the node cannot take new work, if it cannot. An election that has lasted less
// than grace does not count: what is proposed meanwhile goes to its winner. It needs no lock.
func (r *Replica) Unready(grace time.Duration) *refusal.Error {
	if unfit := r.host.Unfit(); unfit != nil {
		return refusal.NotNow(unfit.Error())
	}
	err := r.host.Ready()
	switch leader, since := r.group.Leader(); {
	case r.proposals.Owner() != 0 && (err == nil || leader == "" && since < grace):
		return nil
	case err == nil:
		return refusal.NotNow("this node is still joining the cluster; retry shortly")
	}
	return refusal.NotNow(err.Error() + "; retry shortly, and check that a majority of the nodes are running")
}

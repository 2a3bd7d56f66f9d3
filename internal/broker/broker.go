package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// The defaults of a Config.
const (
	DefaultMemoryLimit    = 256 << 20
	DefaultProducerShare  = 60
	DefaultMaxMessage     = 4 << 20
	DefaultMaxConnections = 20_000
)

const (
	minMemoryLimit    = 1 << 20
	largestMaxMessage = 32 << 20
	// transactionBytes is the limit on a transaction, unless one message may be larger.
	transactionBytes = 16 << 20
)

var errNoState = refusal.NotNow("this node has stopped; ask another")

// Config is a node's own settings. A zero field means its default.
type Config struct {
	Cluster cluster.Config
	// MemoryLimit is split between producers, who get ProducerShare percent, and consumers.
	MemoryLimit   int64
	ProducerShare int
	// MaxMessage bounds a message's body.
	MaxMessage     int
	MaxConnections int
	// MaxUserConnections bounds each user's share of those; 0 means no bound.
	MaxUserConnections int
	// AllowAnonymous lets a client with no user name do anything. Without it that holds only
	// on loopback, with no AdminPassword, while the cluster has no users.
	AllowAnonymous bool
	// AdminPassword is given to a first user, admin, if the cluster has none. See AwaitUsers.
	AdminPassword string
	// Halt ends the process when the state cannot be read or written. It is called with the broker's
	// locks held, and must not return. The default logs the cause and exits.
	Halt func(cause error)
}

func (c *Config) complete() error {
	c.MemoryLimit = cmp.Or(c.MemoryLimit, DefaultMemoryLimit)
	c.ProducerShare = cmp.Or(c.ProducerShare, DefaultProducerShare)
	c.MaxMessage = cmp.Or(c.MaxMessage, DefaultMaxMessage)
	c.MaxConnections = cmp.Or(c.MaxConnections, DefaultMaxConnections)
	c.Cluster.Logger = cmp.Or(c.Cluster.Logger, slog.Default())
	c.Cluster.Examiner = Examiner{}
	if c.Halt == nil {
		c.Halt = func(cause error) {
			c.Cluster.Logger.Error("the stored state cannot be read or written", "error", cause)
			os.Exit(1)
		}
	}
	switch {
	case c.MemoryLimit < minMemoryLimit:
		return fmt.Errorf("a memory limit of %s is too small; give at least %s", limits.Size(c.MemoryLimit), limits.Size(minMemoryLimit))
	case c.ProducerShare < 1 || c.ProducerShare > 99:
		return fmt.Errorf("a producer share of %d leaves one side nothing; give a percentage from 1 to 99", c.ProducerShare)
	case c.MaxMessage < 0 || c.MaxMessage > largestMaxMessage:
		return fmt.Errorf("the largest message cannot be %s; give at most %s", limits.Size(c.MaxMessage), limits.Size(largestMaxMessage))
	}
	return nil
}

// Broker is one node's side of the queues.
type Broker struct {
	config    Config
	logger    *slog.Logger
	node      *cluster.Host
	passwords *passwords

	// diskMu keeps the disk from being replaced during a checkpoint or a compaction. It is
	// taken before mu.
	diskMu sync.RWMutex
	// disk is nil after a failed restore or a shutdown. It changes under both mutexes.
	disk *store.Disk
	// flushed is an entry that the state's files are known to have reached.
	flushed atomic.Uint64
	// auditing has a token while a copy of the replica is being examined.
	auditing chan struct{}

	mu      sync.Mutex
	machine *fsm.Machine
	// policy is the machine's as last seen, to notice a change by.
	policy *policy.Document
	proposals
	memory    memory
	admission admission
	sessions  map[*Session]struct{}
	// connections counts the sessions of transports, in all and by user.
	connections     int
	userConnections map[string]int
	consumers       map[uint64]*consumer
	merges          merges
	searches        searches
	scans           scans
	tenants         tenants
	quotaStats      quotaStats
	space           diskSpace
	draining        bool
	awaitingUsers   bool
	records

	stop       context.CancelFunc
	background sync.WaitGroup
	closeOnce  sync.Once
}

// Open starts a node. It does not wait for a leader; see Ready.
func Open(config Config) (*Broker, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	node, err := cluster.Open(config.Cluster)
	if err != nil {
		return nil, err
	}
	b := &Broker{
		config:          config,
		logger:          config.Cluster.Logger,
		node:            node,
		passwords:       newPasswords(),
		awaitingUsers:   config.awaitsUsers(),
		auditing:        make(chan struct{}, 1),
		proposals:       proposals{pending: map[uint64]proposal{}},
		memory:          newMemory(config),
		sessions:        map[*Session]struct{}{},
		userConnections: map[string]int{},
		consumers:       map[uint64]*consumer{},
		merges:          merges{all: map[*merge]struct{}{}, sources: map[uint64]*source{}},
		searches:        searches{byNumber: map[uint64]*search{}, byQueue: map[string][]*search{}},
		scans:           scans{waiting: map[scanner]bool{}},
		tenants:         tenants{byNumber: map[uint64]*Session{}, watchers: map[*Session]struct{}{}},
		quotaStats:      quotaStats{},
	}
	b.admission = newAdmission(b)
	if err := b.openState(); err != nil {
		return nil, errors.Join(err, node.Close())
	}
	node.Handle(quotaStatsTopic, b.serveQuotaStats)
	b.openRecords()
	if err := node.Start(replica{b}); err != nil {
		return nil, errors.Join(err, node.Close(), b.closeState())
	}
	ctx, stop := context.WithCancel(context.Background())
	b.stop = stop
	b.every(ctx, watchEvery, b.watch)
	b.every(ctx, sampleEvery, b.sampler())
	b.every(ctx, measureEvery, b.measureDisk)
	b.every(ctx, reclaimEvery, func() { b.reclaim(ctx) })
	return b, nil
}

func (b *Broker) openState() (err error) {
	var files vfs.FS = timedFiles{faults.StateFiles(b.config.Cluster.Name, vfs.Default), b.node.StateGauge()}
	if b.node.Sidelined() {
		files = vfs.NewMem()
	}
	if b.disk, err = store.Open(files, b.stateDir(), b.logger, store.Alarms{Halt: b.halt, Damaged: b.node.ReportDamage}); err != nil {
		return blame(err)
	}
	if b.machine, err = fsm.Open(b.disk); err != nil {
		return errors.Join(err, b.disk.Close())
	}
	b.flushed.Store(b.machine.Applied().Index)
	b.space.fresh = !b.machine.HasDefaults()
	b.measureDisk()
	return nil
}

func (b *Broker) halt(cause error) {
	b.node.KeepIdentity()
	b.config.Halt(blame(cause))
}

func (b *Broker) every(ctx context.Context, period time.Duration, do func()) {
	b.background.Go(func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				do()
			case <-ctx.Done():
				return
			}
		}
	})
}

// Cluster is the node's part in the cluster.
func (b *Broker) Cluster() *cluster.Host { return b.node }

// MaxMessage is the largest body that the node accepts.
func (b *Broker) MaxMessage() int { return b.config.MaxMessage }

// MaxTransaction is the most that the messages of a transaction may cost together.
func (b *Broker) MaxTransaction() int {
	return max(transactionBytes, b.config.MaxMessage+maxEnvelope+MessageOverhead)
}

// Done is closed when the node has stopped, and Err then says why if it was not asked to.
func (b *Broker) Done() <-chan struct{} { return b.node.Done() }

// Err is the failure that stopped the node, if any.
func (b *Broker) Err() error { return b.node.Err() }

// Ready returns nil if the node is in a cluster with a leader, caught up and not stopping.
func (b *Broker) Ready() error {
	if unfit := b.node.Unfit(); unfit != nil { // without the mutex, which a write that hangs may hold
		return refusal.NotNow(unfit.Error())
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if refused := b.unready(0); refused != nil {
		return refused
	}
	return nil
}

// Drain turns new sessions away, asks the others to move, and waits for that or for ctx.
func (b *Broker) Drain(ctx context.Context) {
	b.mu.Lock()
	b.draining = true
	for s := range b.sessions {
		s.drain()
	}
	b.mu.Unlock()
	_ = b.await(ctx, func() bool { return len(b.sessions) == 0 }) // Close ends those that stay
}

// await waits until done, which runs under the mutex, reports true.
func (b *Broker) await(ctx context.Context, done func() bool) error {
	for {
		b.mu.Lock()
		finished := done()
		b.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-time.After(watchEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close hands over leadership and stops.
func (b *Broker) Close() error { return b.shutDown(b.node.Close) }

// Kill stops as a crash would, for tests.
func (b *Broker) Kill() {
	b.node.Kill()
	_ = b.shutDown(func() error { return nil }) // a crash reports nothing
}

func (b *Broker) shutDown(stopNode func() error) (err error) {
	b.closeOnce.Do(func() {
		b.stop()
		b.background.Wait()
		b.mu.Lock()
		b.draining = true
		b.endSessions(refusal.NotNow("this node is stopping; connect to another"))
		b.mu.Unlock()
		err = errors.Join(stopNode(), b.closeState())
	})
	return err
}

func (b *Broker) closeState() error {
	b.diskMu.Lock()
	defer b.diskMu.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forget()
	disk := b.disk
	b.disk, b.machine = nil, nil
	if disk == nil {
		return nil
	}
	return disk.Close()
}

package group

import (
	"context"
	"fmt"
	"hash/crc32"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/digest"
	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// applyQueueBytes of committed entries may wait for a follower's machine before the
// follower stops taking more.
const applyQueueBytes = 8 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// applier is the raft.FSM: it runs each entry through the ledger and then the machine.
// Its plain fields belong to Raft's FSM goroutine.
type applier struct {
	core   *core
	outbox *outbox

	machine  StateMachine
	position Position // the machine's; entries at or below it are not shown to it again
	attempt  uint64   // of the request to begin that is, or will be, our incarnation

	mu     sync.Mutex // held to change the ledger, and to read it from elsewhere
	ledger ledger.Ledger

	digests digest.Ring
	// stored is the machine's position when it was last opened or restored.
	stored atomic.Uint64
	// logged is the last entry that the log held at the start.
	logged uint64
	// founder says that this node is in the first entry's configuration.
	founder atomic.Bool

	applied     atomic.Uint64 // last entry that Raft has run, its own included
	incarnation atomic.Uint64
	due         atomic.Int64
	busySince   atomic.Pointer[time.Time]
	busyWith    atomic.Uint64 // the entry that the machine was last given
	progress    wait.Signal
}

// resume takes up from the machine's stored state, which is not behind the snapshot.
func (a *applier) resume(machine StateMachine, boots uint32) error {
	a.machine, a.logged = machine, a.core.logEnd().Index
	a.applied.Store(a.core.snapshots.Newest().Index)
	a.attempt = uint64(boots) << 32
	a.askToBegin()
	return a.load()
}

func (a *applier) load() error {
	a.position = a.machine.Applied()
	a.stored.Store(a.position.Index)
	stored, err := ledger.Decode(a.position.Ledger)
	if err != nil {
		return err
	}
	a.mu.Lock()
	a.ledger = stored
	a.mu.Unlock()
	a.core.Clock.Reach(a.position.Time)
	a.due.Store(a.machine.NextDue())
	a.askAgainIfIgnored(stored.Node(a.core.ID))
	return nil
}

// nodes and node read the ledger from other goroutines.
func (a *applier) nodes() []ledger.Node {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ledger.Nodes()
}

func (a *applier) node(id raft.ServerID) ledger.Node {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ledger.Node(string(id))
}

// Apply is never called, as Raft prefers ApplyBatch.
func (a *applier) Apply(entry *raft.Log) any { return a.ApplyBatch([]*raft.Log{entry})[0] }

// ApplyBatch must return one result for each entry, configurations included.
func (a *applier) ApplyBatch(entries []*raft.Log) []any {
	c := a.core
	c.transport.Committed()
	_ = c.entries.NoteCommitted(entries[len(entries)-1].Index) // the store stops the node if it fails
	defer a.busySince.Store(nil)
	for _, entry := range entries {
		if c.Life.Over() {
			break
		}
		if entry.Type == raft.LogCommand && entry.Index > a.position.Index {
			a.busyWith.Store(entry.Index)
			a.busySince.Store(new(time.Now()))
			if err := a.apply(entry); err != nil {
				c.Life.Fail(fmt.Errorf("applying entry %d: %w", entry.Index, err))
				break
			}
		}
		if entry.Index == 1 && entry.Type == raft.LogConfiguration {
			a.founder.Store(roster.Roster(raft.DecodeConfiguration(entry.Data).Servers).Has(c.ID))
		}
		a.applied.Store(entry.Index)
	}
	if !c.Life.Over() {
		a.due.Store(a.machine.NextDue())
	}
	a.progress.Fire()
	return make([]any, len(entries))
}

// Admit runs a logged command through the ledger, and returns what a machine at the given position is to see of it.
func Admit(l *ledger.Ledger, at Position, logged *raft.Log) (Entry, error) {
	stamp, records, err := ledger.SplitEntry(logged.Data)
	if err != nil {
		return Entry{}, err
	}
	admitted, err := l.Admit(records)
	return Entry{
		Position: Position{Index: logged.Index, Time: max(stamp, at.Time), Ledger: l.Encode()},
		Ended:    admitted.Ended, Batches: admitted.Batches, SkipIDs: admitted.SkipIDs,
	}, err
}

func (a *applier) apply(logged *raft.Log) error {
	c := a.core
	a.mu.Lock()
	entry, err := Admit(&a.ledger, a.position, logged)
	a.mu.Unlock()
	if err != nil {
		return err
	}
	c.Clock.Reach(entry.Time)

	own, current := a.ledger.Node(c.ID), Incarnation(a.incarnation.Load())
	if current != 0 && own.Incarnation != current {
		a.lose()
	}
	if faults.Diverges(c.Name) {
		entry.Batches = nil
	}
	sum, err := a.machine.Apply(entry)
	if err != nil {
		return err
	}
	a.digests.Add(digest.Sample{Index: entry.Index, Sum: crc32.Update(sum, castagnoli, logged.Data)})
	a.position = entry.Position
	switch {
	case current != 0 && own.Incarnation == current:
		a.outbox.applied(own.Applied)
	case own.Attempt == a.attempt && own.Incarnation != 0:
		return a.begin(own.Incarnation)
	default:
		a.askAgainIfIgnored(own)
	}
	return nil
}

func (a *applier) begin(incarnation Incarnation) error {
	a.core.Clock.Settle(a.position.Time) // this entry was stamped after we asked for it
	if err := a.core.CaughtUp(); err != nil {
		return err
	}
	a.outbox.reset(incarnation, nil)
	a.machine.Began(incarnation)
	a.incarnation.Store(uint64(incarnation))
	return nil
}

// lose gives up the incarnation, or the request for one, and asks afresh.
func (a *applier) lose() {
	had := a.incarnation.Swap(0) != 0
	a.askToBegin()
	if had {
		a.machine.Lost()
	}
}

func (a *applier) askToBegin() {
	c := a.core
	a.attempt++
	if c.Life.Leaving() {
		a.outbox.reset(0, nil)
	} else {
		a.outbox.reset(0, ledger.BeginRecord(c.ID, a.attempt, c.Level))
	}
}

// askAgainIfIgnored covers a request that the ledger would ignore: the incarnation ended in the
// entry that began it, or this directory is a copy that has fallen behind in counting.
func (a *applier) askAgainIfIgnored(own ledger.Node) {
	if own.Attempt >= a.attempt {
		a.attempt = own.Attempt
		a.askToBegin()
	}
}

// hasRoom waits until the machine is near enough to the committed entries to take more.
func (a *applier) hasRoom(ctx context.Context) bool {
	return a.progress.Await(ctx, func() bool {
		return a.core.entries.Weight(a.applied.Load(), a.core.raft.AppliedIndex()) <= applyQueueBytes
	})
}

package cluster

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/digest"
)

// applyQueueBytes of committed entries may wait for a follower's machine before the
// follower stops taking more.
const applyQueueBytes = 8 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// replica is the raft.FSM: it runs each entry through the ledger and then the machine.
// Its plain fields belong to Raft's FSM goroutine.
type replica struct {
	node     *Host
	machine  StateMachine
	position Position // the machine's; entries at or below it are not shown to it again
	attempt  uint64   // of the request to begin that is, or will be, our incarnation

	mu     sync.Mutex // held to change the ledger, and to read it from elsewhere
	ledger ledger

	digests digest.Ring
	// stored is the machine's position when it was last opened or restored.
	stored atomic.Uint64
	// founder says that this node is in the first entry's configuration.
	founder atomic.Bool

	applied     atomic.Uint64 // last entry that Raft has run, its own included
	incarnation atomic.Uint64
	due         atomic.Int64
	busySince   atomic.Pointer[time.Time]
	progress    signal
}

// resume takes up from the machine's stored state, or from the snapshot if that is ahead,
// as it is after a crash during an install or a restore from backup.
func (r *replica) resume(machine StateMachine) error {
	r.machine = machine
	newest := r.node.snapshots.Newest()
	if machine.Applied().Index < newest.Holds {
		if err := r.restoreOwn(); err != nil {
			return err
		}
	}
	r.applied.Store(newest.Index)
	r.attempt = uint64(r.node.dir.Identity().Boots) << 32
	r.askToBegin()
	return r.load()
}

func (r *replica) restoreOwn() error {
	n, was := r.node, r.machine.Applied().Index
	if err := n.snapshots.Verify(); err != nil {
		return err
	}
	stored, err := n.snapshots.Read()
	if err != nil {
		return err
	}
	defer stored.Close()
	if err := r.machine.Restore(stored.Dir); err != nil {
		return fmt.Errorf("restoring the snapshot: %w", err)
	}
	if identity := n.dir.Identity(); identity.Revived || !identity.Admitted {
		return nil
	}
	return n.mended(fmt.Errorf("the state in %s was at entry %d, behind its snapshot at %d", n.dir.Path(datadir.State), was, stored.Meta.Holds))
}

func (r *replica) load() error {
	r.position = r.machine.Applied()
	r.stored.Store(r.position.Index)
	stored, err := decodeLedger(r.position.Ledger)
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.ledger = stored
	r.mu.Unlock()
	r.node.clock.reach(r.position.Time)
	r.due.Store(r.machine.NextDue())
	r.outbid(stored.account(r.node.id))
	return nil
}

func (r *replica) accounts() []account {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.ledger.accounts)
}

// Apply is never called, as Raft prefers ApplyBatch.
func (r *replica) Apply(entry *raft.Log) any { return r.ApplyBatch([]*raft.Log{entry})[0] }

// ApplyBatch must return one result for each entry, configurations included.
func (r *replica) ApplyBatch(entries []*raft.Log) []any {
	n := r.node
	n.transport.Committed()
	_ = n.entries.NoteCommitted(entries[len(entries)-1].Index) // the store stops the node if it fails
	defer r.busySince.Store(nil)
	for _, entry := range entries {
		if n.ctx.Err() != nil {
			break
		}
		if entry.Type == raft.LogCommand && entry.Index > r.position.Index {
			r.busySince.Store(new(time.Now()))
			if err := r.apply(entry); err != nil {
				n.fail(fmt.Errorf("applying entry %d: %w", entry.Index, err))
				break
			}
		}
		if entry.Index == 1 && entry.Type == raft.LogConfiguration {
			_, founded := pick(raft.DecodeConfiguration(entry.Data).Servers, func(s raft.Server) bool { return string(s.ID) == n.id })
			r.founder.Store(founded)
		}
		r.applied.Store(entry.Index)
	}
	if n.ctx.Err() == nil {
		r.due.Store(r.machine.NextDue())
	}
	r.progress.fire()
	return make([]any, len(entries))
}

func (r *replica) apply(logged *raft.Log) error {
	stamp, records, err := splitEntry(logged.Data)
	if err != nil {
		return err
	}
	r.mu.Lock()
	entry, err := r.ledger.admit(records)
	r.mu.Unlock()
	if err != nil {
		return err
	}
	entry.Position = Position{Index: logged.Index, Time: max(stamp, r.position.Time), Ledger: r.ledger.encode()}
	r.node.clock.reach(entry.Time)

	own, current := r.ledger.account(r.node.id), Incarnation(r.incarnation.Load())
	if current != 0 && own.incarnation != current {
		r.lose()
	}
	if faults.Diverges(r.node.config.Name) {
		entry.Batches = nil
	}
	sum, err := r.machine.Apply(entry)
	if err != nil {
		return err
	}
	r.digests.Add(digest.Sample{Index: entry.Index, Sum: crc32.Update(sum, castagnoli, logged.Data)})
	r.position = entry.Position
	switch {
	case current != 0 && own.incarnation == current:
		r.node.outbox.applied(own.applied)
	case own.attempt == r.attempt && own.incarnation != 0:
		return r.begin(own.incarnation)
	default:
		r.outbid(own)
	}
	return nil
}

func (r *replica) begin(incarnation Incarnation) error {
	n := r.node
	n.clock.settle(r.position.Time) // this entry was stamped after we asked for it
	if err := n.becomeWhole(); err != nil {
		return err
	}
	n.outbox.reset(incarnation, nil)
	r.machine.Began(incarnation)
	r.incarnation.Store(uint64(incarnation))
	return nil
}

// lose gives up the incarnation, or the request for one, and asks afresh.
func (r *replica) lose() {
	had := r.incarnation.Swap(0) != 0
	r.askToBegin()
	if had {
		r.machine.Lost()
	}
}

func (r *replica) askToBegin() {
	n := r.node
	r.attempt++
	if n.leaving.Load() {
		n.outbox.reset(0, nil)
	} else {
		n.outbox.reset(0, beginRecord(n.id, r.attempt, n.config.Level))
	}
}

// outbid asks again if the ledger would ignore our request: the incarnation ended in the
// entry that began it, or this directory is a copy that has fallen behind in counting.
func (r *replica) outbid(own account) {
	if own.attempt >= r.attempt {
		r.attempt = own.attempt
		r.askToBegin()
	}
}

// hasRoom waits until the machine is near enough to the committed entries to take more.
func (r *replica) hasRoom(ctx context.Context) bool {
	return r.progress.await(ctx, func() bool {
		return r.node.entries.Weight(r.applied.Load(), r.node.raft.AppliedIndex()) <= applyQueueBytes
	})
}

package group

import (
	"iter"

	"github.com/sluicemq/sluice/cluster/internal/ledger"
)

// Incarnation names one logged lifetime of one node. Numbers start at 1 and are never
// reused, so whatever an incarnation held can be released when its end is logged.
type Incarnation = ledger.Incarnation

// Position is how far a state machine has come.
type Position struct {
	Index uint64
	// Time is log time, in nanoseconds since the Unix epoch. It never steps back.
	Time int64
	// Ledger is the group's own record of incarnations and batch numbers. The state
	// machine stores it atomically with its state and never looks inside.
	Ledger []byte
}

// Entry is one committed step. Resent, out-of-order and fenced batches have been taken
// out. An entry with nothing in it is a tick: it only moves time.
type Entry struct {
	Position
	// Ended lists the incarnations that end before the batches apply.
	Ended   []Incarnation
	Batches []Batch
	// SkipIDs, if not 0, is the least id that the machine may give out from now on.
	SkipIDs uint64
}

// Batch is a run of one incarnation's commands, in the order they were proposed. They alias the
// log entry, which is never altered.
type Batch = ledger.Batch

// StateMachine is what a group replicates. An error from it stops the node.
type StateMachine interface {
	// Applied reports the last entry that the state reflects.
	Applied() Position
	// Apply runs one entry, and returns a checksum of what it did, which is the same on every sound
	// replica. Entries arrive once each, in order, on one goroutine.
	Apply(Entry) (digest uint32, err error)
	// NextDue is the log time at which the machine next has work of its own, or 0.
	// The leader proposes a tick then.
	NextDue() int64
	// WriteBack hands every applied change to the store. It runs between entries.
	WriteBack() error
	// Checkpoint writes a durable copy of the state into dir, which must not exist, and
	// returns exactly the index it holds. The copy is a flat directory of files that never
	// change. It may run beside Apply and Restore.
	Checkpoint(dir string) (index uint64, err error)
	// Restore replaces the state with a copy of the checkpoint in dir.
	Restore(dir string) error
	// Scrub checks the stored state in steps, with verify for each file, and yields the outcome of
	// each. It runs beside everything else.
	Scrub(verify func(path string) error) iter.Seq[error]

	// Began says that this node now proposes as the given incarnation, and that the state
	// reflects every entry before its beginning.
	Began(Incarnation)
	// Lost says that this node's incarnation is over, because the leader timed it out or
	// a snapshot skipped entries: its unapplied commands may or may not have taken effect.
	// Propose drops commands from just before Lost until just before the next Began.
	Lost()
}

package fsm

import (
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// Position is how far through the log a replica has come.
type Position struct {
	Index uint64
	// Time is log time, in nanoseconds since the Unix epoch.
	Time int64
	// Ledger is kept for the cluster, which alone knows what it means.
	Ledger []byte
}

// root is the one record that every entry changes.
type root struct {
	Position
	// level is the highest that every member has been seen to run.
	level       codec.Level
	nextMessage uint64
	lastID      uint64
	usage       account.Usage
	chores      queue.Schedule[chore]
	// purging counts the backlogs that are still being discarded.
	purging int
	// fallbacks lists the dead-letter queues that messages have named.
	fallbacks []destination.Name
	// policyVersion counts the changes of policy, and of keys' plans and balances, since the level Stepwise began.
	policyVersion uint64
	// erased is the last entry in which an operator's purge or deletion freed messages.
	erased uint64
	// firstTracked is the first id given out at the level Stepwise.
	firstTracked uint64
	// longestWindow is at least the dedup_window of each dedup id that was stored since then, and is still there.
	longestWindow time.Duration
}

func (r *root) now() sat.Time { return sat.At(r.Time) }

func openRoots(s *store.Store) *store.Table[struct{}, root, *root] {
	return store.Resident(s, store.Root, appendNothing, func(*root) struct{} { return struct{}{} })
}

func appendNothing(buf []byte, _ struct{}) []byte { return buf }

func (r *root) Code(c *codec.Coder) {
	codec.Int(c, &r.Index)
	codec.Int(c, &r.Time)
	ledger := string(r.Ledger)
	codec.String(c, &ledger)
	r.Ledger = []byte(ledger)
	codec.Int(c, &r.nextMessage)
	codec.Int(c, &r.lastID)
	r.usage.Code(c)
	r.chores.Code(c)
	codec.Int(c, &r.purging)
	codec.Slice(c, &r.fallbacks, codec.String)
	r.usage.CodeEarmarks(c)
	codec.Added(c, codec.NoWording, &r.level, codeLevel)
	if r.level >= codec.Stepwise {
		c.Require(codec.Stepwise)
		codec.Int(c, &r.policyVersion)
		r.usage.CodeMetadata(c)
		codec.Int(c, &r.erased)
		codec.Int(c, &r.firstTracked)
		codec.Int(c, &r.longestWindow)
	}
}

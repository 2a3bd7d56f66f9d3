package fsm

import (
	"github.com/sluicemq/sluice/internal/codec"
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
	nextMessage uint64
	lastID      uint64

	storeUsed, tempUsed int64
	// The defaults hold while the policy sets no limit. They suit the smallest disk among the founders.
	defaultStore, defaultTemp int64
	lowDisks                  []lowDisk

	chores queue.Schedule[chore]
	// purging counts the backlogs that are still being discarded.
	purging int
	// fallbacks lists the dead-letter queues that messages have named.
	fallbacks []string
	turns     []turn
}

// lowDisk is a node that is short of free space.
type lowDisk struct {
	owner uint64
	node  string
}

func (r *root) Code(c *codec.Coder) {
	codec.Int(c, &r.Index)
	codec.Int(c, &r.Time)
	ledger := string(r.Ledger)
	codec.String(c, &ledger)
	r.Ledger = []byte(ledger)
	codec.Int(c, &r.nextMessage)
	codec.Int(c, &r.lastID)
	codec.Int(c, &r.storeUsed)
	codec.Int(c, &r.tempUsed)
	codec.Int(c, &r.defaultStore)
	codec.Int(c, &r.defaultTemp)
	codec.Records(c, &r.lowDisks)
	r.chores.Code(c)
	codec.Int(c, &r.purging)
	codec.Slice(c, &r.fallbacks, codec.String)
	codec.Records(c, &r.turns)
}

func (d *lowDisk) Code(c *codec.Coder) {
	codec.Int(c, &d.owner)
	codec.String(c, &d.node)
}

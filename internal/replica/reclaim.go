package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm/store"
)

const (
	reclaimEvery = 2 * time.Second
	// wasteAllowance is the dead space that is not worth a compaction, beyond as much as is metered.
	wasteAllowance = 32 << 20
)

// reclaimer keeps the state's files, and those that only the snapshot still links to, within twice
// what the meters say. Pebble alone frees space only when more is written.
type reclaimer struct {
	replica *Replica
	// size and metered are how things stood after the last compaction, when nothing was dead.
	size, metered int64
}

func (c *reclaimer) reclaim(ctx context.Context) {
	if err := c.tryReclaim(ctx); err != nil && ctx.Err() == nil {
		c.replica.logger.Warn("cannot free the space of consumed messages; will try again", "error", err)
	}
}

func (c *reclaimer) tryReclaim(ctx context.Context) (err error) {
	r := c.replica
	metered := r.metered()
	bound := 2*metered + wasteAllowance
	size, pinned := c.measure()
	c.size = min(c.size, size)
	if size > bound && size > c.live(metered)*5/4 {
		if err := r.writeBackBetweenEntries(); err != nil {
			return err
		}
		r.files.disk.use(func(disk *store.Disk) { err = disk.Compact(ctx) })
		if size, pinned = c.measure(); err == nil {
			c.size, c.metered = size, metered
		}
	}
	if size+pinned > bound && pinned > 0 || pinned > wasteAllowance/4 && r.space.short.Load() {
		err = errors.Join(err, r.group.Snapshot())
	}
	return err
}

// live estimates what a compaction would leave. Without it, a state that holds much that no meter
// counts would be compacted without end.
func (c *reclaimer) live(metered int64) int64 {
	if metered >= c.metered {
		return c.size
	}
	return int64(float64(c.size) * float64(metered) / float64(c.metered))
}

func (c *reclaimer) measure() (size, pinned int64) {
	var tables []string
	c.replica.files.disk.use(func(disk *store.Disk) {
		size = disk.Size()
		tables, _ = disk.Tables() // it fails only if asked for more than names
	})
	for name, bytes := range c.replica.group.SnapshotFiles() {
		if _, live := slices.BinarySearch(tables, name); !live && store.IsTable(name) {
			pinned += bytes
		}
	}
	return size, pinned
}

func (r *Replica) metered() int64 {
	r.Lock()
	defer r.Unlock()
	accounts := r.State().Accounts()
	stored, temp := accounts.Usage()
	return stored.Used + temp.Used + accounts.Metadata().Used + accounts.History()
}

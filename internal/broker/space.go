package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/limits"
)

const (
	measureEvery = 200 * time.Millisecond
	// maxReserve is the free space at which publishing stops, or a quarter of a small disk. It
	// leaves the log room for the acks that will free more.
	maxReserve = 512 << 20
	// The default store and temp are these fractions of the free space at first start. Until it
	// is compacted the state can take twice what it holds.
	storeFraction, tempFraction = 3, 12

	reclaimEvery = 2 * time.Second
	// wasteAllowance is the dead space that is not worth a compaction, beyond as much as is live.
	wasteAllowance = 32 << 20
)

// diskSpace is what the node knows of its own disk.
type diskSpace struct {
	free, reserve int64
	reportedLow   bool
	// fresh says that this is the node's first start, when it offers default limits.
	fresh bool
	// compactedSize and compactedLive are how things stood after the last compaction.
	compactedSize, compactedLive int64
}

func (b *Broker) measureDisk() {
	usage, err := vfs.Default.GetDiskUsage(b.config.Cluster.Dir)
	if err != nil {
		b.logger.Warn("cannot measure the free space of the data directory", "error", err)
		return
	}
	free, reserve := int64(usage.AvailBytes), min(maxReserve, int64(usage.TotalBytes/4))
	b.node.NoteFreeSpace(max(free-reserve, 0), free < 2*reserve)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.space.free, b.space.reserve = free, reserve
	b.reportDisk()
}

// reportDisk tells the cluster what has changed, if anything.
func (b *Broker) reportDisk() {
	space := &b.space
	if b.owner == 0 {
		return
	}
	threshold := space.reserve
	if space.reportedLow {
		threshold += threshold / 4 // so that publishing does not flap at the edge
	}
	report := &fsm.ReportDisk{Node: b.config.Cluster.Name, Low: space.free < threshold}
	if space.fresh {
		room := max(space.free-space.reserve, space.reserve)
		report.Store, report.Temp = room/storeFraction>>20<<20, room/tempFraction>>20<<20
	}
	if report.Low == space.reportedLow && !space.fresh {
		return
	}
	if report.Low != space.reportedLow {
		b.logger.Warn("free space crossed the reserve; publishes are refused while it is below",
			"free", limits.Size(space.free).Approx(), "reserve", limits.Size(space.reserve).Approx(), "below", report.Low)
	}
	space.reportedLow, space.fresh = report.Low, false
	b.propose(report, nil)
}

// diskWarnings says what is wrong between the limits and this node's disk.
func (b *Broker) diskWarnings() (warnings []string) {
	store, temp := b.machine.Usage()
	room := b.space.free - b.space.reserve + store.Used + temp.Used
	if store.Limit+temp.Limit > room || store.Limit == 0 && b.machine.HasDefaults() {
		warnings = append(warnings, fmt.Sprintf("the store and temp limits allow more than the %s that the disk of node %q has room for, "+
			"so publishes may be refused before they are reached; lower them with `sluice usage set`",
			limits.Size(max(room, 0)).Approx(), b.config.Cluster.Name))
	}
	for _, node := range b.machine.LowDisks() {
		warnings = append(warnings, fmt.Sprintf("the disk of node %q is nearly full, so publishes are refused; "+
			"consume or purge messages, or give it more space", node))
	}
	return warnings
}

// reclaim compacts the state when most of it is dead, and renews the snapshot, whose hard
// links would otherwise keep the old files.
func (b *Broker) reclaim(ctx context.Context) {
	compacted, err := b.compact(ctx)
	if compacted && err == nil {
		err = b.node.Snapshot()
	}
	if err != nil && ctx.Err() == nil {
		b.logger.Warn("cannot free the space of consumed messages; will try again", "error", err)
	}
}

func (b *Broker) compact(ctx context.Context) (compacted bool, err error) {
	b.diskMu.RLock()
	defer b.diskMu.RUnlock()
	if b.disk == nil {
		return false, nil
	}
	size := b.disk.Size()
	b.mu.Lock()
	store, temp := b.machine.Usage()
	live := store.Used + temp.Used
	// Keys and dedup ids take space that is not charged, so size alone would ask for ever.
	changed := size > 2*b.space.compactedSize || live < b.space.compactedLive/2
	if size < 2*live+wasteAllowance || !changed {
		b.space.compactedSize = min(b.space.compactedSize, size)
		b.space.compactedLive = max(b.space.compactedLive, live)
		b.mu.Unlock()
		return false, nil
	}
	err = b.machine.WriteBack()
	b.mu.Unlock()
	if err == nil {
		err = b.disk.Compact(ctx)
	}
	b.space.compactedSize, b.space.compactedLive = b.disk.Size(), live
	return true, err
}

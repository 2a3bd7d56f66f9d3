package group

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/raftnet"
)

// Retention says when to snapshot and how much log to keep.
type Retention struct {
	// SnapshotBytes of log since the last snapshot bring on the next, and so bound what a
	// restart replays.
	SnapshotBytes int64
	// TrailingBytes are kept behind a snapshot, for a node that was briefly away. They far
	// exceed inFlightBytes, so a deposed leader's stale tail is mended without a snapshot.
	TrailingBytes int64
	// HoldBytes are kept at most for a follower that is merely slow. See holdFor.
	HoldBytes int64
	// Idle is the quiet after which one last snapshot lets go of what the old one pins.
	Idle time.Duration
}

// DefaultRetention is what a node keeps unless a test says otherwise.
var DefaultRetention = Retention{SnapshotBytes: 48 << 20, TrailingBytes: 24 << 20, HoldBytes: 1 << 30, Idle: 4 * time.Second}

func usualRetention() Retention {
	limits := DefaultRetention
	if faults.ShortLog() {
		limits.SnapshotBytes, limits.TrailingBytes = 512<<10, 256<<10
	}
	if faults.TinyLog() {
		limits.SnapshotBytes, limits.TrailingBytes = 64<<10, 8<<10
	}
	return limits
}

const (
	retentionInterval = 100 * time.Millisecond
	snapshotRetry     = 2 * time.Second
	// snapshotTries outlast a handover or a change of members, during which Raft refuses.
	snapshotTries = 5
	// shortBytes replaces SnapshotBytes and TrailingBytes on a disk that is short of space.
	shortBytes = 2 * inFlightBytes
)

// retainer keeps the log within its Retention.
type retainer struct {
	core    *core
	applier *applier
	limits  Retention

	wanted atomic.Bool  // a snapshot, however little log there is
	free   atomic.Int64 // bytes on the disk
	short  atomic.Bool
}

// inForce keeps the log from using up a disk's reserve.
func (r *retainer) inForce() Retention {
	limits := r.limits
	if r.short.Load() {
		limits.SnapshotBytes, limits.TrailingBytes = min(limits.SnapshotBytes, shortBytes), min(limits.TrailingBytes, shortBytes)
		limits.HoldBytes = min(limits.HoldBytes, max(r.free.Load(), shortBytes))
	}
	return limits
}

func (r *retainer) snapshot() error {
	c := r.core
	for try := 1; ; try++ {
		err := c.await(c.Life.Context(), c.raft.Snapshot())
		if err == nil || errors.Is(err, raft.ErrNothingNewToSnapshot) {
			return nil
		}
		if try == snapshotTries || !c.Life.Sleep(retentionInterval) {
			return err
		}
	}
}

// run snapshots and trims the log as it grows, and once more when it stops growing.
func (r *retainer) run() {
	c := r.core
	var applied uint64
	var moved, failed time.Time
	for c.Life.Sleep(retentionInterval) {
		if now := r.applier.applied.Load(); now != applied {
			applied, moved = now, time.Now()
		}
		snapshotted, limits := c.snapshots.Newest().Index, r.inForce()
		wanted := c.entries.Weight(snapshotted, applied) >= limits.SnapshotBytes ||
			time.Since(moved) > limits.Idle || r.wanted.Load()
		if wanted && applied > snapshotted && time.Since(failed) > snapshotRetry {
			r.wanted.Store(false)
			if err := r.snapshot(); err != nil && !c.Life.Over() {
				failed = time.Now()
				c.Logger.Warn("cannot take a snapshot, so the log keeps growing", "error", err)
			}
		}
		r.trim()
	}
}

func (r *retainer) trim() {
	c := r.core
	limits := r.inForce()
	// An append names the entry before it. So the snapshot's own entry stays, as does the
	// last that each follower has: without it, the follower is sent a second snapshot.
	through := min(max(c.snapshots.Newest().Index, 1)-1, c.entries.IndexBefore(limits.TrailingBytes))
	for _, member := range c.members() {
		progress := c.transport.Progress(member.ID)
		if progress.Installing != 0 || !progress.Gone && time.Since(progress.Answered) < silenceLimit {
			needs := max(progress.Match, progress.Installing, 1) - 1
			through = min(through, max(needs, c.entries.IndexBefore(r.holdFor(progress))))
		}
	}
	if c.entries.Weight(0, through) >= limits.TrailingBytes/4 { // each trim costs a sync
		_ = c.entries.DeleteRange(0, through) // the store reports its own failures
	}
}

// holdFor is how much log may be kept for a follower. One that is sent a snapshot needs all that is
// written during the transfer. Trimming any of it would send it another, and under load another,
// without end, so it may have half of the room that is left.
func (r *retainer) holdFor(progress raftnet.Progress) int64 {
	hold := r.inForce().HoldBytes
	if progress.Installing == 0 && !progress.Installed {
		return hold
	}
	return max(hold, (r.free.Load()+r.core.entries.Weight(0, math.MaxUint64))/2)
}

package cluster

import (
	"errors"
	"math"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

// retention says when to snapshot and how much log to keep.
type retention struct {
	// snapshotBytes of log since the last snapshot bring on the next, and so bound what a
	// restart replays.
	snapshotBytes int64
	// trailingBytes are kept behind a snapshot, for a node that was briefly away. They far
	// exceed flightBytes, so a deposed leader's stale tail is mended without a snapshot.
	trailingBytes int64
	// holdBytes are kept at most for a follower that is merely slow. See holdFor.
	holdBytes int64
	// idle is the quiet after which one last snapshot lets go of what the old one pins.
	idle time.Duration
}

var defaultRetention = retention{snapshotBytes: 48 << 20, trailingBytes: 24 << 20, holdBytes: 1 << 30, idle: 4 * time.Second}

func usualRetention() retention {
	limits := defaultRetention
	if faults.ShortLog() {
		limits.snapshotBytes, limits.trailingBytes = 512<<10, 256<<10
	}
	return limits
}

const (
	retentionInterval = 100 * time.Millisecond
	snapshotRetry     = 2 * time.Second
	// snapshotTries outlast a handover or a change of members, during which Raft refuses.
	snapshotTries = 5
)

// Snapshot checkpoints the state now, which releases the files that the last one pinned.
// It waits for the state machine, so it must not be called from one of its methods.
func (n *Host) Snapshot() error {
	if !n.started.Load() {
		return errNotJoined
	}
	for try := 1; ; try++ {
		err := n.settle(n.ctx, n.raft.Snapshot())
		if err == nil || errors.Is(err, raft.ErrNothingNewToSnapshot) {
			return nil
		}
		if try == snapshotTries || !pause(n.ctx, retentionInterval) {
			return err
		}
	}
}

// retain snapshots and trims the log as it grows, and once more when it stops growing.
func (n *Host) retain() {
	var applied uint64
	var moved, failed time.Time
	for pause(n.ctx, retentionInterval) {
		if now := n.replica.applied.Load(); now != applied {
			applied, moved = now, time.Now()
		}
		snapshotted, limits := n.snapshots.Newest().Index, n.config.retention
		wanted := n.entries.Weight(snapshotted, applied) >= limits.snapshotBytes ||
			time.Since(moved) > limits.idle || n.snapshotWanted.Load()
		if wanted && applied > snapshotted && time.Since(failed) > snapshotRetry {
			n.snapshotWanted.Store(false)
			if err := n.Snapshot(); err != nil && n.ctx.Err() == nil {
				failed = time.Now()
				n.log.Warn("cannot take a snapshot, so the log keeps growing", "error", err)
			}
		}
		n.trim()
	}
}

func (n *Host) trim() {
	limits := n.config.retention
	// An append names the entry before it. So the snapshot's own entry stays, as does the
	// last that each follower has: without it, the follower is sent a second snapshot.
	through := min(max(n.snapshots.Newest().Index, 1)-1, n.entries.IndexBefore(limits.trailingBytes))
	for _, member := range n.members() {
		progress := n.transport.Progress(member.ID)
		if progress.Installing != 0 || !progress.Gone && time.Since(progress.Answered) < silenceLimit {
			needs := max(progress.Match, progress.Installing, 1) - 1
			through = min(through, max(needs, n.entries.IndexBefore(n.holdFor(progress))))
		}
	}
	if n.entries.Weight(0, through) >= limits.trailingBytes/4 { // each trim costs a sync
		_ = n.entries.DeleteRange(0, through) // the store reports its own failures
	}
}

// holdFor is how much log may be kept for a follower. One that is sent a snapshot needs all that is
// written during the transfer. Trimming any of it would send it another, and under load another,
// without end, so it may have half of the room that is left.
func (n *Host) holdFor(progress raftnet.Progress) int64 {
	hold := n.config.retention.holdBytes
	if progress.Installing == 0 && !progress.Installed {
		return hold
	}
	return max(hold, (n.disks.free.Load()+n.entries.Weight(0, math.MaxUint64))/2)
}

// resnapshot has the leader log an entry and snapshot past it.
func (n *Host) resnapshot() {
	n.tickWanted.Store(true)
	n.snapshotWanted.Store(true)
	n.wakeSequencer()
}

func (n *Host) precedesLog(index uint64) bool {
	first, _ := n.entries.FirstIndex()
	return index+1 == first && index <= n.snapshots.Newest().Index
}

func (n *Host) holds(index, term uint64) bool {
	var entry raft.Log
	return index <= n.snapshots.Newest().Index || n.entries.GetLog(index, &entry) == nil && entry.Term == term
}

// dropStaleLog finishes an install that a crash interrupted: the snapshot is in place, and
// the log from before it is still there and cannot be appended to.
func dropStaleLog(entries *raftlog.Store, newest snapshot.Meta) error {
	first, _ := entries.FirstIndex()
	last, _ := entries.Last()
	if last == 0 || first > newest.Index {
		return nil
	}
	var entry raft.Log
	if err := entries.GetLog(newest.Index, &entry); err == nil && entry.Term == newest.Term {
		return nil
	}
	return entries.DeleteRange(first, last)
}

package watch

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/health"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/stall"
	"github.com/sluicemq/sluice/internal/defence"
)

const (
	// stallLimit is how long the disk may answer nothing. A commit of Bolt's is up to three syncs,
	// which at a second each must fit.
	stallLimit    = 3500 * time.Millisecond
	stallInterval = 100 * time.Millisecond
	// stuckApply is how long one entry may take. A leader whose machine hangs goes on
	// sending heartbeats, so nobody would replace it.
	stuckApply = time.Minute
)

// Stalls watches for work that does not end.
type Stalls struct {
	// Log and State time the disk under each.
	Log, State *stall.Gauge
	// BusyFor is how long the state machine has been on its present entry.
	BusyFor func() time.Duration
	// Applying names that entry, and says whether the log held it when the node started.
	Applying func() (index uint64, replayed bool)
	// Suspend keeps the node out of replication until resume.
	Suspend func() (resume func())

	Pauses *stall.PauseDetector
	Health *health.State
	Life   *lifetime.Lifetime
	Logger *slog.Logger
}

// WatchDisk keeps a node out of replication for as long as its disk hangs. Raft would go on
// sending heartbeats, and nobody would replace it.
func (s Stalls) WatchDisk() {
	for s.Life.Sleep(stallInterval) {
		if min(s.diskSilence(), s.Pauses.AwakeFor()) < stallLimit || defence.Without(defence.StallWatch) {
			continue
		}
		s.Logger.Error("the disk does not answer; this node takes no part until it does", "after", stallLimit)
		s.Health.SetStalled(true)
		resume := s.Suspend()
		for s.diskSilence() >= stallLimit && s.Life.Sleep(stallInterval) {
		}
		if !s.Life.Over() {
			resume()
			s.Health.SetStalled(false)
			s.Logger.Warn("the disk answers again")
		}
	}
}

// diskSilence counts the state's disk only while an entry waits for it.
func (s Stalls) diskSilence() time.Duration {
	return max(s.Log.Silence(), min(s.State.Silence(), s.BusyFor()))
}

// WatchMachine stops the node if its state machine hangs. An entry that is replayed may take as long
// as it needs: if it is merely slow, stopping would bring the node back to it at every start.
func (s Stalls) WatchMachine() {
	var reported uint64
	for s.Life.Sleep(time.Second) {
		switch index, replayed := s.Applying(); {
		case min(s.BusyFor(), s.Pauses.AwakeFor()) <= stuckApply:
		case !replayed:
			s.Life.Fail(fmt.Errorf("the state machine has been on entry %d for %s; check the disk, then start the node again, "+
				"which gives that entry all the time it needs", index, stuckApply))
		case index != reported:
			reported = index
			s.Logger.Warn("replaying one entry takes long; leave the node running", "entry", index, "after", stuckApply)
		}
	}
}

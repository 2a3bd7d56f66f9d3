package cluster

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/stall"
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

var errStalled = errors.New("this node's disk does not answer")

// disks is what is known of the disk under the log and under the state.
type disks struct {
	log, state stall.Gauge
	free       atomic.Int64
}

// StateGauge is for the machine to time its writes and syncs with.
func (n *Host) StateGauge() *stall.Gauge { return &n.disks.state }

// watchDisk keeps a node out of replication for as long as its disk hangs. Raft would go on
// sending heartbeats, and nobody would replace it.
func (n *Host) watchDisk() {
	for pause(n.ctx, stallInterval) {
		if min(n.diskSilence(), n.vigil.awakeFor()) < stallLimit || faults.Without(faults.StallWatch) {
			continue
		}
		n.log.Error("the disk does not answer; this node takes no part until it does", "after", stallLimit)
		n.health.stalled.Store(true)
		resume := n.link.Suspend()
		for n.diskSilence() >= stallLimit && pause(n.ctx, stallInterval) {
		}
		if n.ctx.Err() == nil {
			resume()
			n.health.stalled.Store(false)
			n.log.Warn("the disk answers again")
		}
	}
}

// diskSilence counts the state's disk only while an entry waits for it.
func (n *Host) diskSilence() time.Duration {
	return max(n.disks.log.Silence(), min(n.disks.state.Silence(), n.replica.busyFor()))
}

// isolated reports whether a stall has cut this node off from others that can go on without it.
func (n *Host) isolated() bool { return n.health.stalled.Load() && len(n.members()) > 1 }

func (r *replica) busyFor() time.Duration {
	if since := r.busySince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// watchMachine stops the node if its state machine hangs.
func (n *Host) watchMachine() {
	for pause(n.ctx, time.Second) {
		if min(n.replica.busyFor(), n.vigil.awakeFor()) > n.config.stuckApply {
			n.fail(fmt.Errorf("the state machine has been on one entry for %s; check the disk, then start the node again", n.config.stuckApply))
		}
	}
}

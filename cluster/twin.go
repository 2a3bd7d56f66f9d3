package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/gossip"
)

// twinPatience bounds each of the two waits by which a start is put off.
const twinPatience = 500 * time.Millisecond

var errCopy = errors.New("a copy of a running node's")

// mayBeCopy reports whether another process could be running under this node's id. Two such would
// vote twice, and each would lack what the other acknowledged.
func (n *Host) mayBeCopy() bool {
	return n.dir.Identity().Cluster != "" && len(n.allSeeds()) > 0 && !faults.Without(faults.TwinCheck)
}

// enter looks for a twin before the node shows itself, and reports whether it may go on.
func (n *Host) enter() bool {
	n.pool.JoinAny(n.ctx, n.allSeeds(), twinPatience)
	if n.refuseTwin(func(gossip.Node) bool { return true }); n.ctx.Err() != nil {
		return false
	}
	n.pool.Reveal()
	n.reveal()
	n.doubt.ring()
	return true
}

// yieldToOriginal covers a twin that was out of reach at the start. The later of the two gives way.
func (n *Host) yieldToOriginal() {
	if self, _ := n.pool.Node(n.id); !faults.Without(faults.TwinCheck) {
		n.refuseTwin(func(twin gossip.Node) bool { return twin.Started <= self.Started })
	}
}

func (n *Host) refuseTwin(yieldsTo func(gossip.Node) bool) {
	for _, twin := range n.pool.Twins() {
		ctx, cancel := context.WithTimeout(n.ctx, twinPatience)
		if yieldsTo(twin) && n.link.HasTwin(ctx, twin.Peer()) {
			n.fail(fmt.Errorf("data directory %s is %w: %s runs on the original at %s; give this node an empty directory and a name of its own",
				n.config.Dir, errCopy, twin.Name, twin.Peer()))
		}
		cancel()
	}
}

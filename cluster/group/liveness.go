package group

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

const (
	// silenceLimit is how long a node may be silent before its incarnation is ended.
	silenceLimit = 5 * time.Second
	// goneLimit is the same for a node whose port refuses connections.
	goneLimit        = 250 * time.Millisecond
	livenessInterval = 100 * time.Millisecond
)

// liveness logs the end of each incarnation whose node has fallen silent or been removed.
type liveness struct {
	core    *core
	applier *applier
}

// run lasts for as long as the intake is open.
func (v liveness) run(l *leadership, in *intake) {
	c := v.core
	opened := time.Now()
	asked := map[ledger.Node]bool{}
	for wait.Sleep(in.ctx, livenessInterval) {
		if !l.open.Load() {
			continue
		}
		for _, node := range v.applier.nodes() {
			node.Applied = 0 // it moves, and is no part of who this is
			if asked[node] || node.ID == c.ID {
				continue
			}
			member, isMember := c.members().Find(node.ID)
			if !isMember {
				asked[node] = in.offer(ledger.ForgetRecord(node.ID))
			} else if node.Incarnation != 0 && v.isSilent(in, node.ID, min(time.Since(opened), c.Pauses.AwakeFor())) {
				c.Logger.Warn("a node is silent; releasing what its clients held", "node", roster.Name(member))
				asked[node] = in.offer(ledger.EndRecord(node.Incarnation))
			}
		}
	}
}

// isSilent needs only one direction to fail: a node that cannot propose cannot ack, and
// one that gets no entries cannot deliver.
func (v liveness) isSilent(in *intake, node string, watched time.Duration) bool {
	progress := v.core.transport.Progress(raft.ServerID(node))
	proposing, following := min(watched, time.Since(in.lastHeard(node))), min(watched, time.Since(progress.Answered))
	return max(proposing, following) > silenceLimit || progress.Gone && min(proposing, following) > goneLimit
}

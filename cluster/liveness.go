package cluster

import (
	"time"

	"github.com/hashicorp/raft"
)

const (
	// silenceLimit is how long a node may be silent before its incarnation is ended.
	silenceLimit = 5 * time.Second
	// goneLimit is the same for a node whose port refuses connections.
	goneLimit        = 250 * time.Millisecond
	livenessInterval = 100 * time.Millisecond
	// ownStall is a gap between two looks that shows this process was itself not running,
	// so that the silence it saw proves nothing.
	ownStall = 600 * time.Millisecond
)

// endSilent logs the end of each incarnation whose node has fallen silent or been removed.
func (n *Host) endSilent(reign *reign, in *intake) {
	opened := time.Now()
	asked := map[account]bool{}
	for pause(in.ctx, livenessInterval) {
		if !reign.open.Load() {
			continue
		}
		for _, a := range n.replica.accounts() {
			a.applied = 0 // it moves, and is no part of who this is
			if asked[a] || a.node == n.id {
				continue
			}
			member, isMember := n.member(a.node)
			if !isMember {
				asked[a] = in.offer(newRecord(recordForget, []byte(a.node)))
			} else if a.incarnation != 0 && n.isSilent(in, a.node, min(time.Since(opened), n.vigil.awakeFor())) {
				n.log.Warn("a node is silent; releasing what its clients held", "node", nameOf(member))
				asked[a] = in.offer(endRecord(a.incarnation))
			}
		}
	}
}

// isSilent needs only one direction to fail: a node that cannot propose cannot ack, and
// one that gets no entries cannot deliver.
func (n *Host) isSilent(in *intake, node string, watched time.Duration) bool {
	progress := n.transport.Progress(raft.ServerID(node))
	proposing, following := min(watched, time.Since(in.lastHeard(node))), min(watched, time.Since(progress.Answered))
	return max(proposing, following) > silenceLimit || progress.Gone && min(proposing, following) > goneLimit
}

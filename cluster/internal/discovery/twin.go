package discovery

import (
	"context"
	"fmt"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/internal/defence"
)

// twinPatience bounds each of the two waits by which a start is put off.
const twinPatience = 500 * time.Millisecond

// TwinCheck keeps two processes from running under one id. Two such would vote twice, and each
// would lack what the other acknowledged.
type TwinCheck struct {
	config Config
	resume func() // set while the node is hidden
}

// Hide suspends the link if the node could have a twin, and reports whether its gossip must start hidden too.
func (t *TwinCheck) Hide() bool {
	c := t.config
	if c.Dir.Identity().Cluster == "" || len(c.seeds()) == 0 || defence.Without(defence.TwinCheck) {
		return false
	}
	t.resume = c.Mesh.Link.Suspend()
	return true
}

// reveal looks for a twin before a hidden node shows itself, and reports whether it may go on.
func (t *TwinCheck) reveal() bool {
	if t.resume == nil {
		return true
	}
	c := t.config
	c.Mesh.Pool.JoinAny(c.Life.Context(), c.seeds(), twinPatience)
	if t.refuse(func(gossip.Node) bool { return true }); c.Life.Over() {
		return false
	}
	c.Mesh.Pool.Reveal()
	t.resume()
	c.Group.CheckLeader()
	return true
}

// yieldToOriginal covers a twin that was out of reach at the start. The later of the two gives way.
func (t *TwinCheck) yieldToOriginal() {
	if self, _ := t.config.Mesh.Pool.Node(t.config.ID); !defence.Without(defence.TwinCheck) {
		t.refuse(func(twin gossip.Node) bool { return twin.Started <= self.Started })
	}
}

func (t *TwinCheck) refuse(yieldsTo func(gossip.Node) bool) {
	c := t.config
	for _, twin := range c.Mesh.Pool.Twins() {
		ctx, cancel := context.WithTimeout(c.Life.Context(), twinPatience)
		if yieldsTo(twin) && c.Mesh.Link.HasTwin(ctx, twin.Peer()) {
			c.Life.Fail(fmt.Errorf("data directory %s is a copy of a running node's: %s runs on the original at %s; "+
				"give this node an empty directory and a name of its own", c.Dir, twin.Name, twin.Peer()))
		}
		cancel()
	}
}

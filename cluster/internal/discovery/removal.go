package discovery

import (
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
)

const (
	// removalInterval is how often a node that is not ready asks whether it was removed.
	removalInterval = 500 * time.Millisecond
	// clockInterval is how often a ready node sets its clock by the leader's.
	clockInterval = 10 * time.Second
)

// WatchMembership keeps in touch with the leader, for its clock and to learn of our removal:
// a removed node is sent nothing more, so it has to ask.
func (d *Discovery) WatchMembership() {
	c := d.config
	for checked := time.Now(); c.Life.Sleep(removalInterval); {
		d.Twins.yieldToOriginal()
		admitted := c.Dir.Identity().Admitted
		settled := c.Group.Members().Has(c.ID) && c.Ready() == nil && !c.Group.LostLeader()
		if !admitted || settled && time.Since(checked) < clockInterval {
			continue
		}
		checked = time.Now()
		applied := c.Group.Applied()
		for _, other := range c.Mesh.ProbeAll(c.Life.Context(), c.Mesh.Neighbours(), mesh.ProbeTimeout) {
			// A deposed leader may not have heard of our admission; then it is behind us.
			if other.Leading && other.Applied >= applied && !slices.Contains(other.Members, raft.ServerID(c.ID)) {
				c.Life.Fail(fmt.Errorf("node %s was %w; to join again, empty %s first", c.Name, lifetime.ErrRemoved, c.Dir))
			}
		}
	}
}

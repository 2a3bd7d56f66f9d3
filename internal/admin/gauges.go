package admin

import (
	"context"
	"maps"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/observe"
)

// Gauges has the ages, timings and open breakers of the queues and quotas that the caller may view.
// The timing that queues share is for one who may view them all.
func (c Cluster) Gauges(ctx context.Context) (observe.Gauges, error) {
	var may *auth.Permissions
	err := c.look(func(_ fsm.View, p *auth.Permissions) error {
		may = p
		return p.NeedAny(access.View).OrNil()
	})
	if err != nil {
		return observe.Gauges{}, err
	}
	g, err := c.observer.Gauges(ctx)
	if !may.Allows(access.View, access.Everything) {
		keepVisible(g.Oldest, may)
		keepVisible(g.QueueBreakers, may)
		keepVisible(g.QuotaBreakers, may)
		keepVisible(g.Timings, may)
	}
	return g, err
}

func keepVisible[V any](byName map[string]V, may *auth.Permissions) {
	maps.DeleteFunc(byName, func(name string, _ V) bool { return name == "" || !may.Allows(access.View, destination.Name(name)) })
}

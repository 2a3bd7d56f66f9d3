package route

import (
	"slices"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// Route is the way of one destination. It must not be altered, and holds until a queue is added or removed.
type Route struct {
	Policy *queue.Policy
	// Audiences is those that a topic feeds, each once, in the order of their sources.
	Audiences []*Audience
}

// Width is the number of queues that a topic feeds.
func (r Route) Width() (queues int) {
	for _, a := range r.Audiences {
		queues += a.Len()
	}
	return queues
}

// Targets lists the queues that a topic feeds, in the order of their names.
func (r Route) Targets() []destination.Name {
	if len(r.Audiences) == 0 {
		return nil
	}
	targets := make([]destination.Name, 0, r.Width())
	for _, a := range r.Audiences {
		targets = slices.AppendSeq(targets, a.From(""))
	}
	slices.Sort(targets)
	return targets
}

// Package route says where the messages of a destination go, and under what policy.
//
// All that it holds is derived from the policy and from the names of the queues, so none of it is
// stored. Putting a message into those queues is left to fsm. Routes are worked out on first use and
// cached; we turned down working them out ahead, since a topic exists only by being published to.
package route

import (
	"slices"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// maxCached bounds the cache of routes, which starts afresh when it is full.
const maxCached = 4096

// Route is the way of one destination. It must not be altered.
type Route struct {
	Policy *queue.Policy
	// Targets is the queues that a topic feeds, in the order of their names.
	Targets []destination.Name
}

// Table has the routes of all destinations.
type Table struct {
	policy *policy.Document
	// fed lists, in order, the queues that any topic feeds.
	fed    []destination.Name
	cached map[destination.Destination]Route
}

// NewTable returns a table with no queues. UsePolicy must follow.
func NewTable() *Table { return &Table{cached: map[destination.Destination]Route{}} }

// UsePolicy puts a policy in force.
func (t *Table) UsePolicy(doc *policy.Document) {
	t.policy = doc
	clear(t.cached)
}

// Resolve works out the policy of a queue or a topic.
func (t *Table) Resolve(name destination.Name) queue.Policy {
	return t.policy.Resolve(name.PolicyName())
}

// AddQueue takes note of a new queue.
func (t *Table) AddQueue(name destination.Name) {
	if name.FedByTopics() {
		at, _ := slices.BinarySearch(t.fed, name)
		t.fed = slices.Insert(t.fed, at, name)
		clear(t.cached)
	}
}

// RemoveQueue undoes AddQueue.
func (t *Table) RemoveQueue(name destination.Name) {
	if at, found := slices.BinarySearch(t.fed, name); found {
		t.fed = slices.Delete(t.fed, at, at+1)
		clear(t.cached)
	}
}

// SubscriptionsOf lists the subscriptions of one subscriber.
func (t *Table) SubscriptionsOf(subscriber string) []destination.Name {
	first, _ := slices.BinarySearch(t.fed, destination.Subscription(subscriber, ""))
	end := first
	for end < len(t.fed) && t.fed[end].IsSubscription() && string(t.fed[end].Base()) == subscriber {
		end++
	}
	return slices.Clone(t.fed[first:end])
}

// To returns the route of a destination, which need not exist.
func (t *Table) To(to destination.Destination) Route {
	r, known := t.cached[to]
	if known {
		return r
	}
	r.Policy = new(t.Resolve(to.Name))
	for i := 0; to.Topic && i < len(t.fed); i++ {
		if to.Feeds(t.fed[i]) {
			r.Targets = append(r.Targets, t.fed[i])
		}
	}
	if len(t.cached) == maxCached {
		clear(t.cached)
	}
	t.cached[to] = r
	return r
}

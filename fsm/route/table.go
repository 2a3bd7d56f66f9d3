package route

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

const (
	// maxCachedBytes bounds the cache of routes, which starts afresh when it is full.
	maxCachedBytes = 8 << 20
	// routeBytes is roughly what a cached route takes, and audienceBytes what each of its audiences adds.
	routeBytes, audienceBytes = 512, 8
)

// Table has the routes of all destinations.
type Table struct {
	policy     *policy.Document
	level      *codec.Level
	audiences  audiences
	queues     *btree.BTreeG[destination.Name]
	rules      rules
	virtuals   virtuals
	conditions conditions
	standIns   map[destination.Name]bool

	cached      map[destination.Destination]cachedRoute
	cachedBytes int
}

type cachedRoute struct {
	Route
	// version is that of the audiences when the route was worked out.
	version uint64
	// level is that of the rules by which its policy was.
	level codec.Level
}

// NewTable returns a table with no queues. UsePolicy must follow.
func NewTable() *Table {
	return &Table{
		audiences:  newAudiences(),
		queues:     btree.NewOrderedG[destination.Name](treeDegree),
		standIns:   map[destination.Name]bool{},
		conditions: conditions{byQueue: map[destination.Name][]*Condition{}},
		cached:     map[destination.Destination]cachedRoute{},
	}
}

// UsePolicy puts a policy in force. What it means follows the cluster's level, which may rise later.
// It lists, in no order, the queues for which MayFeed may have changed.
func (t *Table) UsePolicy(doc *policy.Document, level *codec.Level) (changed []destination.Name) {
	if t.policy == nil || !maps.Equal(t.policy.Routes, doc.Routes) {
		t.rules = newRules(doc)
		t.conditions.forget()
		changed = t.reindexVirtuals()
	}
	t.policy, t.level = doc, level
	t.forget()
	return changed
}

// Resolve works out the policy of a queue or a subscription.
func (t *Table) Resolve(name destination.Name) queue.Policy {
	if t.standIns[name] {
		return t.policy.ResolveStandIn(name)
	}
	return t.policy.ResolveAt(*t.level, destination.Destination{Name: name})
}

// AddQueue takes note of a new queue.
func (t *Table) AddQueue(name destination.Name) {
	if source, fed := name.FedFrom(); fed {
		t.audiences.join(source, name)
	}
	t.queues.ReplaceOrInsert(name)
	t.virtuals.add(name)
}

// AddStandIn takes note that a subscription is one of StandIns.
func (t *Table) AddStandIn(name destination.Name) { t.standIns[name] = true }

// RemoveQueue undoes AddQueue and AddStandIn.
func (t *Table) RemoveQueue(name destination.Name) {
	if source, fed := name.FedFrom(); fed {
		t.audiences.leave(source, name)
	}
	t.queues.Delete(name)
	delete(t.standIns, name)
	t.virtuals.remove(name)
	t.UseSelectors(name, nil)
}

// Audience returns the audience of a source, or nil if it has no members.
func (t *Table) Audience(source destination.Name) *Audience { return t.audiences.bySource[source] }

// SubscriptionsOf lists the subscriptions of one subscriber.
func (t *Table) SubscriptionsOf(subscriber string) []destination.Name {
	return slices.Collect(t.beginningWith(string(destination.Subscription(subscriber, ""))))
}

func (t *Table) beginningWith(prefix string) iter.Seq[destination.Name] {
	return func(yield func(destination.Name) bool) {
		t.queues.AscendGreaterOrEqual(destination.Name(prefix), func(name destination.Name) bool {
			return strings.HasPrefix(string(name), prefix) && yield(name)
		})
	}
}

// To returns the route of a destination, which need not exist.
func (t *Table) To(to destination.Destination) Route {
	r, known := t.cached[to]
	if known && r.level == *t.level && (!to.Topic || r.version == t.audiences.version) {
		return r.Route
	}
	if known {
		t.cachedBytes -= r.bytes()
	}
	if !known || r.level != *t.level {
		r.Policy, r.level = new(t.policy.ResolveAt(*t.level, to)), *t.level
	}
	if to.Topic {
		r.Audiences, r.version = t.audiences.of(to.Name), t.audiences.version
	}
	if t.cachedBytes+r.bytes() > maxCachedBytes {
		t.forget()
	}
	t.cached[to] = r
	t.cachedBytes += r.bytes()
	return r.Route
}

func (r cachedRoute) bytes() int { return routeBytes + cap(r.Audiences)*audienceBytes }

func (t *Table) forget() {
	clear(t.cached)
	t.cachedBytes = 0
}

package route

import (
	"cmp"
	"slices"
	"sync"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/selector"
	"github.com/sluicemq/sluice/queue"
)

const (
	// maxQueueSelectorBytes bounds what is tried on one message for queues' sake, so that no subscriber can stall
	// a producer. Past it they all get the message, and their consumers' filters sort it out.
	maxQueueSelectorBytes = 1 << 20
	// maxCachedConditions bounds the cache of Conditions, which starts afresh when it is full.
	maxCachedConditions = 1 << 18
)

// Condition is a selector that is parsed when a node first tries it, which Apply never does.
type Condition struct {
	queue.Selector
	strict, asGiven func() (*selector.Selector, error)
}

func newCondition(s queue.Selector) *Condition {
	parse := func(typing selector.Typing) func() (*selector.Selector, error) {
		return sync.OnceValues(func() (*selector.Selector, error) { return selector.Parse(s.Text, typing) })
	}
	return &Condition{s, parse(selector.Strict), parse(s.Typing)}
}

// Matches keeps to the rules of JMS for a message whose properties have types. It may be called by any goroutine.
// A selector that only another build can read matches, so that nothing is lost.
func (c *Condition) Matches(fields selector.Fields, typed bool) bool {
	parse := c.asGiven
	if typed {
		parse = c.strict
	}
	parsed, err := parse()
	return err != nil || parsed.Matches(fields)
}

// Conditions is the selectors that a destination's messages may meet. Each list is in the order of their ids, and
// stays good.
type Conditions struct {
	// OfRoutes is always whole. All has the queues' too, unless they are too many, and is then nil.
	OfRoutes, All []*Condition
}

// conditions has the queues' selectors.
type conditions struct {
	byQueue map[destination.Name][]*Condition
	cached  map[destination.Destination]Conditions
	size    int
}

func (cs *conditions) forget() { cs.cached, cs.size = nil, 0 }

// UseSelectors takes note of a queue's Interest.
func (t *Table) UseSelectors(name destination.Name, selectors []queue.Selector) {
	cs := &t.conditions
	selectors = slices.DeleteFunc(slices.Clone(selectors), func(s queue.Selector) bool { return s.Text == "" })
	if slices.EqualFunc(cs.byQueue[name], selectors, func(c *Condition, s queue.Selector) bool { return c.ID == s.ID }) {
		return
	}
	cs.forget()
	delete(cs.byQueue, name)
	for _, s := range selectors {
		cs.byQueue[name] = append(cs.byQueue[name], newCondition(s))
	}
}

// Selective reports whether any route or queue has a selector.
func (t *Table) Selective() bool { return t.rules.conditional || len(t.conditions.byQueue) > 0 }

// ConditionsOf returns those of a destination.
func (t *Table) ConditionsOf(to destination.Destination) Conditions {
	cs := &t.conditions
	found, known := cs.cached[to]
	if known || !t.Selective() || !to.Topic && !t.Forwards(to) {
		return found
	}
	found = t.findConditions(to)
	const perEntry = 16
	size := perEntry + len(found.OfRoutes) + len(found.All)
	if cs.cached == nil || cs.size+size > maxCachedConditions {
		cs.cached, cs.size = map[destination.Destination]Conditions{}, 0
	}
	cs.cached[to], cs.size = found, cs.size+size
	return found
}

func (t *Table) findConditions(from destination.Destination) (found Conditions) {
	var ofQueues []*Condition
	for _, d := range t.Reach(from) {
		for _, r := range t.rules.from(d) {
			if r.where != nil {
				found.OfRoutes = append(found.OfRoutes, r.where)
			}
		}
		if !d.Topic {
			ofQueues = append(ofQueues, t.conditions.byQueue[d.Name]...)
		} else if len(t.conditions.byQueue) > 0 {
			for _, a := range t.To(d).Audiences {
				for name := range a.From("") {
					ofQueues = append(ofQueues, t.conditions.byQueue[name]...)
				}
			}
		}
	}
	found.OfRoutes, ofQueues = distinct(found.OfRoutes), distinct(ofQueues)
	bytes := 0
	for _, c := range ofQueues {
		bytes += len(c.Text)
	}
	if bytes <= maxQueueSelectorBytes {
		found.All = distinct(append(ofQueues, found.OfRoutes...))
	}
	return found
}

func distinct(all []*Condition) []*Condition {
	slices.SortFunc(all, func(a, b *Condition) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(all, func(a, b *Condition) bool { return a.ID == b.ID })
}

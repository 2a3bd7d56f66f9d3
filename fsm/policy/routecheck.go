package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
)

// checkRoutes is for Apply, and so leaves text to checkText. Only the edited routes can be wrong, and any cycle has one of them.
func (d *Document) checkRoutes(edited map[string]Route) error {
	if len(edited) == 0 {
		return nil
	}
	for name, r := range sorted(edited) {
		if err := r.check(Place{Section: RoutesSection, Name: name}); err != nil {
			return err
		}
	}
	virtuals := map[destination.Virtual]bool{}
	for _, r := range d.Routes {
		_, own := r.Targets()
		for _, v := range own {
			virtuals[v] = true
		}
	}
	if len(virtuals) > maxVirtuals {
		return fmt.Errorf("the routes have %d different targets with %s; use at most %d", len(virtuals), destination.TopicWord, maxVirtuals)
	}
	search := cycleSearch{routes: d.Routes, index: d.IndexRoutes(), cleared: map[string]bool{}, passed: map[destination.Destination]bool{}}
	for name := range sorted(edited) {
		if cycle := search.from(name); cycle != nil {
			return cycleProblem(cycle, edited)
		}
	}
	return nil
}

func (r *Route) check(place Place) error {
	switch named, virtual := r.Targets(); {
	case r.From == nil:
		return place.errorf("it does not say what to forward; add from, such as queue://orders")
	case len(named)+len(virtual) == 0:
		return place.errorf("it does not say where to forward; add to, such as [queue://billing, topic://audit]")
	case len(virtual) > 0 && !r.Source().Topic:
		return place.at("from").errorf("only a topic can feed the queues of %s; write topic://NAME", destination.TopicWord)
	case len(virtual) > 0 && (len(named) > 0 || r.Where != nil || r.Keep != nil || r.Unmatched != nil):
		return place.at("to").errorf("a virtual topic takes no other target, and no where, keep or unmatched; " +
			"give those a route of their own, or set selector_aware on its queues")
	case r.Unmatched != nil && r.Where == nil:
		return place.at("unmatched").errorf("with no where, every message matches; add where, or remove this")
	}
	return routeKeys.check(place, r)
}

// RouteIndex finds the routes that take a destination's messages.
type RouteIndex struct{ queues, topics destination.Trie[[]string] }

// IndexRoutes takes time for each route.
func (d *Document) IndexRoutes() *RouteIndex {
	x := new(RouteIndex)
	for name, r := range d.Routes {
		from := r.Source()
		sharing, _ := x.of(from).Get(from.Name)
		x.of(from).Put(from.Name, append(sharing, name))
	}
	return x
}

func (x *RouteIndex) of(d destination.Destination) *destination.Trie[[]string] {
	if d.Topic {
		return &x.topics
	}
	return &x.queues
}

// From names them, in order. No wildcard covers a temporary destination.
func (x *RouteIndex) From(d destination.Destination) (routes []string) {
	if d.Name.IsTemporary() {
		return nil
	}
	for sharing := range x.of(d).Matching(d.Name) {
		routes = append(routes, sharing...)
	}
	slices.Sort(routes)
	return routes
}

// cycleSearch goes depth first. It takes every where for true, since some message may match them all.
type cycleSearch struct {
	routes map[string]Route
	index  *RouteIndex
	path   []string
	// cleared and passed have the routes and destinations that are known to lead to no cycle.
	cleared map[string]bool
	passed  map[destination.Destination]bool
}

// from returns the routes of a cycle that a route leads to, or nil.
func (s *cycleSearch) from(name string) []string {
	if s.cleared[name] {
		return nil
	}
	if at := slices.Index(s.path, name); at >= 0 {
		return s.path[at:]
	}
	s.path = append(s.path, name)
	r := s.routes[name]
	targets, _ := r.Targets()
	for _, to := range targets {
		if s.passed[to] {
			continue
		}
		for _, next := range s.index.From(to) {
			if cycle := s.from(next); cycle != nil {
				return cycle
			}
		}
		s.passed[to] = true
	}
	s.path, s.cleared[name] = s.path[:len(s.path)-1], true
	return nil
}

func cycleProblem(cycle []string, edited map[string]Route) error {
	first := max(slices.IndexFunc(cycle, func(name string) bool { _, is := edited[name]; return is }), 0)
	place := Place{Section: RoutesSection, Name: cycle[first], Key: "to"}
	if len(cycle) == 1 {
		return place.errorf("it has a destination that from covers too, which makes a cycle; narrow from, or write keep: true to leave a copy there")
	}
	return place.errorf("it makes a cycle, through the routes %.400s; remove one of them, or one of their targets",
		strings.Join(slices.Concat(cycle[first:], cycle[:first+1]), " -> "))
}

// checkRoutedSettings refuses the settings of queues that a route would make void.
func (d *Document) checkRoutedSettings() error {
	if len(d.Routes) == 0 {
		return nil
	}
	sideQueues := map[destination.Destination]Place{}
	for place, q := range d.QueueEntries() {
		for _, target := range q.Targets() {
			sideQueues[destination.Destination{Name: destination.Name(target)}] = place
		}
	}
	for name, r := range sorted(d.Routes) {
		if entry, is := sideQueues[r.Source()]; is {
			return Place{Section: RoutesSection, Name: name, Key: "from"}.errorf("it takes the retries or dead letters of %s, "+
				"and a route forwards only what is published; name another queue there, or remove the route", entry)
		}
		targets, _ := r.Targets()
		var header string
		for _, to := range append(targets, r.Source()) {
			own := d.ResolveAt(codec.Latest, to).KeyHeader
			if header = cmp.Or(header, own); own != "" && own != header {
				return Place{Section: RoutesSection, Name: name}.errorf("its destinations have the key_header %q and %q, "+
					"but all copies of a message have one key; give them the same", header, own)
			}
		}
	}
	return nil
}

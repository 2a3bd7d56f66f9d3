package route

import (
	"maps"
	"slices"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/selector"
	"github.com/sluicemq/sluice/queue"
)

// rule is one of the policy's routes, ready for use.
type rule struct {
	from destination.Destination
	// where is nil if every message matches.
	where                 *Condition
	to                    []destination.Destination
	virtual               []destination.Virtual
	keeps, dropsUnmatched bool
}

// rules is all of them.
type rules struct {
	index  *policy.RouteIndex
	byName map[string]*rule
	// virtual has those that make virtual topics, by their names.
	virtual []*rule
	// conditional says that some have a where.
	conditional bool
}

func newRules(doc *policy.Document) rules {
	rs := rules{index: doc.IndexRoutes(), byName: make(map[string]*rule, len(doc.Routes))}
	for _, name := range slices.Sorted(maps.Keys(doc.Routes)) {
		settings := doc.Routes[name]
		r := &rule{from: settings.Source(), keeps: settings.Keeps(), dropsUnmatched: settings.DropsUnmatched()}
		if r.to, r.virtual = settings.Targets(); len(r.virtual) > 0 {
			rs.virtual = append(rs.virtual, r)
		}
		if where := settings.Condition(); where != "" {
			r.where, rs.conditional = newCondition(queue.NewSelector(where, selector.Loose)), true
		}
		rs.byName[name] = r
	}
	return rs
}

func (rs *rules) from(d destination.Destination) (found []*rule) {
	if len(rs.byName) == 0 || d.Name == destination.Jobs {
		return nil
	}
	for _, name := range rs.index.From(d) {
		found = append(found, rs.byName[name])
	}
	return found
}

// Traveller is what Follow needs to know of a message.
type Traveller struct {
	// Verdicts is nil if they were not reached under the policy in force. No where then matches, and nothing is dropped.
	Verdicts *queue.Verdicts
	// WantedBy reports whether a virtual topic's queue takes it.
	WantedBy func(destination.Name) bool
}

// Forwards reports whether any route takes messages from a destination.
func (t *Table) Forwards(from destination.Destination) bool { return len(t.rules.from(from)) > 0 }

// Follow lists where a message that is published to a destination comes to rest, each place once.
func (t *Table) Follow(from destination.Destination, msg Traveller) []destination.Destination {
	j := journey{table: t, Traveller: msg, passed: map[destination.Destination]bool{}, resting: map[destination.Destination]bool{}}
	j.pass(from)
	return j.ends
}

// journey is one message's way through the routes.
type journey struct {
	table *Table
	Traveller
	passed, resting map[destination.Destination]bool
	ends            []destination.Destination
}

func (j *journey) pass(at destination.Destination) {
	if j.passed[at] {
		return
	}
	j.passed[at] = true
	var forwarded, kept, dropped bool
	for _, r := range j.table.rules.from(at) {
		switch {
		case len(r.virtual) > 0:
			j.feed(r, at.Name)
		case r.where == nil || j.Verdicts != nil && j.Verdicts.Match(r.where.ID):
			forwarded, kept = true, kept || r.keeps
			for _, to := range r.to {
				j.pass(to)
			}
		default:
			dropped = dropped || r.dropsUnmatched && j.Verdicts != nil
		}
	}
	if kept || !forwarded && !dropped {
		j.rest(at)
	}
}

func (j *journey) feed(r *rule, topic destination.Name) {
	for _, v := range r.virtual {
		for _, name := range j.table.virtuals[v][topic] {
			if j.WantedBy(name) {
				j.rest(destination.Destination{Name: name})
			}
		}
	}
}

func (j *journey) rest(at destination.Destination) {
	if !j.resting[at] {
		j.resting[at], j.ends = true, append(j.ends, at)
	}
}

// Reach lists a destination, and all that routes might forward its messages through or to.
func (t *Table) Reach(from destination.Destination) []destination.Destination {
	reach, seen := []destination.Destination{from}, map[destination.Destination]bool{from: true}
	add := func(d destination.Destination) {
		if !seen[d] {
			reach, seen[d] = append(reach, d), true
		}
	}
	for visited := 0; visited < len(reach); {
		at := reach[visited]
		visited++
		for _, r := range t.rules.from(at) {
			for _, to := range r.to {
				add(to)
			}
			for _, v := range r.virtual {
				for _, name := range t.virtuals[v][at.Name] {
					add(destination.Destination{Name: name})
				}
			}
		}
	}
	return reach
}

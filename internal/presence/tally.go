package presence

import (
	"maps"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
)

// Tally counts consumers or producers by destination. The zero value is empty.
type Tally struct {
	// Patterns are apart, as each has to be tried.
	exact, patterns map[destination.Destination]int
}

// Add counts n more for each member of a destination.
func (t *Tally) Add(d jmsmodel.Destination, n int) {
	if t.exact == nil {
		t.exact, t.patterns = map[destination.Destination]int{}, map[destination.Destination]int{}
	}
	for _, member := range d.Targets() {
		counts := t.exact
		if member.Name.IsPattern() {
			counts = t.patterns
		}
		if counts[member] += n; counts[member] == 0 {
			delete(counts, member)
		}
	}
}

// Of counts those that name any of the destinations, or have a pattern that covers it.
func (t *Tally) Of(destinations ...destination.Destination) (n int) {
	for _, d := range destinations {
		n += t.exact[d]
		for pattern, count := range t.patterns {
			if pattern.Topic == d.Topic && !d.Name.IsTemporary() && jmsmodel.Covers(pattern.Name, d.Name) {
				n += count
			}
		}
	}
	return n
}

// Named returns the destinations that are named in full.
func (t *Tally) Named() map[destination.Destination]int { return maps.Clone(t.exact) }

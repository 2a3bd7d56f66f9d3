package jms

import (
	"hash/maphash"

	"github.com/sluicemq/sluice/internal/jmsmodel"
)

// recentGroups is the fewest groups that a consumer remembers, and half the most. ActiveMQ remembers 1,024 for a
// queue. One that is forgotten is announced again.
const recentGroups = 4096

var groupSeed = maphash.MakeSeed()

// groups is those that a consumer has been sent and that have not ended, by their hashes.
type groups struct{ recent, older map[uint64]bool }

// begins takes note of a message, and reports whether its group has just come to the consumer.
func (g *groups) begins(m *jmsmodel.Message) bool {
	if m.Group == "" {
		return false
	}
	hash := maphash.Comparable(groupSeed, [...]string{m.Destination.Name, m.Group})
	known := g.recent[hash] || g.older[hash]
	if known && m.EndsGroup() {
		delete(g.recent, hash)
		delete(g.older, hash)
		return false
	}
	if g.recent == nil || len(g.recent) == recentGroups {
		g.recent, g.older = map[uint64]bool{}, g.recent
	}
	g.recent[hash] = true
	return !known || m.GroupSequence == 1
}

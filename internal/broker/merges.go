package broker

import (
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
)

// merges is a node's merges by their patterns, and their sources by the number of their consumer in the log.
type merges struct {
	byPattern destination.Trie[map[*merge]struct{}]
	sources   map[uint64]*source
	coverage  coverage
}

func (ms *merges) add(m *merge) {
	for _, pattern := range m.patterns {
		sharing, exists := ms.byPattern.Get(pattern)
		if !exists {
			sharing = map[*merge]struct{}{}
			ms.byPattern.Put(pattern, sharing)
		}
		sharing[m] = struct{}{}
	}
}

func (ms *merges) remove(m *merge) {
	for _, pattern := range m.patterns {
		sharing, _ := ms.byPattern.Get(pattern)
		if delete(sharing, m); len(sharing) == 0 {
			ms.byPattern.Delete(pattern)
		}
	}
}

// follow has the merges read the new queues that they cover, and keeps them to a new policy.
func (ms *merges) follow(effects *fsm.Effects, state fsm.View) {
	if effects.PolicyChanged {
		for _, name := range ms.coverage.usePolicy(state) {
			ms.review(name, state)
		}
	}
	ms.coverage.addQueues(effects.Created)
	for _, name := range effects.Created {
		ms.review(name, state)
	}
}

// review has each merge that matches a queue read it, or cease to.
func (ms *merges) review(name destination.Name, state fsm.View) {
	if _, exists := state.Queue(name); !exists {
		return
	}
	var matching []*merge // collected first, as one may end, which changes the trie
	for sharing := range ms.byPattern.Matching(name) {
		for m := range sharing {
			matching = append(matching, m)
		}
	}
	for _, m := range matching {
		reads := slices.ContainsFunc(m.patterns, func(pattern destination.Name) bool { return ms.coverage.reads(state, pattern, name) })
		switch s := m.sources[name]; {
		case m.consumer.removed():
		case reads && s == nil:
			m.extend(name)
		case !reads && s != nil:
			m.leave(s)
		}
	}
}

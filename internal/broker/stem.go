package broker

import (
	"slices"

	"github.com/sluicemq/sluice/internal/destination"
)

// withStems adds to a source the stems of its patterns, as far as the user may read them. A durable subscription
// that exists with other stems, or with none, keeps its source and so its messages.
func (s *Session) withStems(sub *Subscription) destination.Name {
	state := s.broker.replica.State()
	if sub.Source.MemberCount() > maxPatterns {
		return sub.Source
	}
	if sub.Durable != "" {
		for _, name := range state.SubscriptionsOf(sub.Durable) {
			if name.Source().WithoutStems() == sub.Source.WithoutStems() {
				return name.Source()
			}
		}
	}
	need := s.may.NeedToRead
	if sub.Browse {
		need = s.may.NeedToPeek
	}
	members := slices.Collect(sub.Source.Members())
	for pattern := range sub.Source.Members() {
		if stem, ok := pattern.Stem(); ok && !slices.Contains(members, stem) && need(state, stem) == nil {
			members = append(members, stem)
		}
	}
	return destination.List(members...)
}

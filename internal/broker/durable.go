package broker

import (
	"context"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Unsubscribe deletes a durable subscription with its messages. With no topic it deletes
// every one of that name.
func (s *Session) Unsubscribe(request Request, topic destination.Name, durable string) {
	s.do(request, func() *refusal.Error {
		b := s.broker
		if err := destination.Name(durable).Check(); err != nil {
			return refusal.Invalid(err)
		}
		if refused := s.may.Need(access.Consume, destination.Name(durable)); refused != nil {
			return refused
		}
		names := []destination.Name{destination.Subscription(durable, topic)}
		if topic == "" {
			names = b.replica.State().SubscriptionsOf(durable)
		} else if _, refused := (&Subscription{Source: topic, Topic: true}).patterns(b.replica.State()); refused != nil {
			return refused
		}
		if len(names) == 0 {
			return refusal.New(refusal.NotFound, "there is no durable subscription %q; `sluice queue list` shows those there are", durable)
		}
		if refused := s.may.Need(access.Consume, names...); refused != nil {
			return refused
		}
		for i, name := range names {
			b.auth.Trail().Propose(&s.identity.Login, &fsm.Manage{Queue: name, Action: fsm.Delete}, func(a *fsm.Answer) {
				if i == len(names)-1 {
					s.reply(&Reply{Request: request, Err: a.Refusal})
				}
			})
		}
		return nil
	})
}

// DurableTopics lists what a durable name is subscribed to, among all that the user may see. It
// waits for this node to be current.
func (s *Session) DurableTopics(ctx context.Context, durable string) (topics []destination.Name, err error) {
	r := s.broker.replica
	r.CatchUp(ctx)
	err = r.Read(func(state fsm.View) error {
		topics = nil
		for _, name := range state.SubscriptionsOf(durable) {
			if s.may.Allows(access.View, name) || s.may.NeedToRead(state, name) == nil {
				topics = append(topics, name.Source())
			}
		}
		return nil
	})
	return topics, err
}

// CheckUnused refuses with InUse if a durable subscription of the name has a consumer, on any node.
func (s *Session) CheckUnused(ctx context.Context, durable string) *refusal.Error {
	r, used := s.broker.replica, false
	r.CatchUp(ctx)
	err := r.Read(func(state fsm.View) error {
		used = slices.ContainsFunc(state.SubscriptionsOf(durable), func(name destination.Name) bool {
			q, ok := state.Queue(name)
			return ok && q.Stats().Consumers > 0 && s.may.Allows(access.Consume, name)
		})
		return nil
	})
	switch {
	case err != nil:
		return refusal.New(refusal.Unavailable, "the subscription's consumers could not be counted: %v; try again", err)
	case used:
		return refusal.New(refusal.InUse, "the durable subscription %.80q is in use on another connection; close its consumer first", durable)
	}
	return nil
}

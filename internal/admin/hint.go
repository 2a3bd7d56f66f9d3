package admin

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin/typo"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// hint has a refusal for a missing queue name the one that was probably meant. Any other error, and nil, comes back as it is.
func (c Queues) hint(ctx context.Context, name string, err error) error {
	if refusal.CodeOf(err) != refusal.NotFound || ctx.Err() != nil {
		return err
	}
	if guess := c.Guess(name); guess != "" {
		return refusal.New(refusal.NotFound, "there is no queue %q; %s `sluice queue list` shows those there are", name, guess)
	}
	return err
}

// Guess asks whether another of the queues that the caller may view was meant. It is empty if
// the named one is there, or none is like it.
func (c Queues) Guess(name string) string {
	var all iter.Seq[queue.Stats]
	var may *auth.Permissions
	var exists bool
	err := c.look(func(state fsm.View, p *auth.Permissions) error {
		_, exists = state.Queue(destination.Name(name))
		all, may = state.Queues(), p
		return nil
	})
	if err != nil || exists {
		return ""
	}
	visible := func(yield func(string) bool) {
		for q := range all {
			if may.Allows(access.View, q.Name) && !yield(string(q.Name)) {
				return
			}
		}
	}
	for other := range visible {
		if other := destination.Name(other); other.IsSubscription() && string(other.Source()) == name {
			return fmt.Sprintf("it is a topic, whose messages are in its subscriptions. Did you mean %q?", other)
		}
	}
	if guess, ok := typo.Closest(name, visible); ok {
		return fmt.Sprintf("did you mean %q?", guess)
	}
	return ""
}

// Hint has a refusal for the first missing quota of these name the one that was probably meant, among
// those that the caller may view. Any other error, and nil, comes back as it is.
func (c Quotas) Hint(err error, names ...string) error {
	if refusal.CodeOf(err) != refusal.NotFound {
		return err
	}
	var rules map[string]policy.Quota
	var may *auth.Permissions
	failed := c.look(func(state fsm.View, p *auth.Permissions) error {
		rules, may = state.Policy().Quotas, p
		return nil
	})
	missing := slices.IndexFunc(names, func(name string) bool {
		_, exists := rules[name]
		return !exists
	})
	if failed != nil || missing < 0 {
		return err
	}
	var visible []string
	for name := range rules {
		if may.Allows(access.View, destination.Name(name)) {
			visible = append(visible, name)
		}
	}
	slices.Sort(visible)
	guess, ok := typo.Closest(names[missing], slices.Values(visible))
	if !ok {
		return err
	}
	return refusal.New(refusal.NotFound, "there is no quota %q; did you mean %q? `sluice quota list` shows those there are", names[missing], guess)
}

package admin

import (
	"context"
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

// hint has a refusal for a missing queue name the one that was probably meant, among those that the
// caller may view. Any other error, and nil, comes back as it is.
func (c Queues) hint(ctx context.Context, name string, err error) error {
	if refusal.CodeOf(err) != refusal.NotFound || ctx.Err() != nil {
		return err
	}
	var all iter.Seq[queue.Stats]
	var may *auth.Permissions
	failed := c.look(func(state fsm.View, p *auth.Permissions) error {
		if _, exists := state.Queue(destination.Name(name)); exists {
			return err // what is missing is something else
		}
		all, may = state.Queues(), p
		return nil
	})
	if failed != nil {
		return err
	}
	guess, ok := typo.Closest(name, func(yield func(string) bool) {
		for q := range all {
			if may.Allows(access.View, q.Name) && !yield(string(q.Name)) {
				return
			}
		}
	})
	if !ok {
		return err
	}
	return refusal.New(refusal.NotFound, "there is no queue %q; did you mean %q? `sluice queue list` shows those there are", name, guess)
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

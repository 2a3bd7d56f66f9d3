package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// permissions is a user's rights, as the checks that requests must pass.
type permissions struct {
	user   string
	rights access.Rights
}

func (p *permissions) need(right access.Right, names ...string) *refusal.Error {
	for _, name := range names {
		if !p.rights.Allows(right, name) {
			return refusal.New(refusal.PermissionDenied, "user %q lacks the %v right on %.300q; an admin can grant it with `sluice user add`", p.user, right, name)
		}
	}
	return nil
}

// needAny is for what has no name of its own: one of the rights, over anything, will do.
func (p *permissions) needAny(rights ...access.Right) *refusal.Error {
	if slices.ContainsFunc(rights, p.rights.AllowsAny) {
		return nil
	}
	return refusal.New(refusal.PermissionDenied, "user %q has no %v right at all; an admin can grant one with `sluice user add`", p.user, rights[0])
}

// needToRead checks a queue, a list of patterns or a subscription. A durable name needs the
// right as well as its topics, or one reader of a topic could take another's messages.
func (p *permissions) needToRead(m *fsm.Machine, name string) *refusal.Error {
	if p.rights.RunCluster() {
		return nil
	}
	for each := range strings.SplitSeq(queue.Topics(name), ",") {
		if fsm.IsTemporary(each) && !m.HoldsTemporary(p.user, each) && !p.rights.Allows(access.Admin, each) {
			return refusal.New(refusal.PermissionDenied, "user %q has no temporary destination %.300q; only the user who made one may read it", p.user, each)
		}
	}
	if durable, _, subscribes := strings.Cut(name, "@"); subscribes {
		return p.need(access.Consume, name, durable)
	}
	return p.need(access.Consume, name)
}

// sees lets users list their own durable subscriptions, which JMS must do to replace one.
func (p *permissions) sees(m *fsm.Machine, q *queue.Queue) bool {
	return p.rights.Allows(access.View, q.Name) || q.Kind == queue.Durable && p.needToRead(m, q.Name) == nil
}

// visible is the part of the policy that the user may view.
func (p *permissions) visible(doc *policy.Document) *policy.Document {
	if p.rights.Allows(access.View, access.Everything) {
		return doc
	}
	part := &policy.Document{Usage: doc.Usage, Queues: maps.Clone(doc.Queues), Quotas: maps.Clone(doc.Quotas)}
	maps.DeleteFunc(part.Queues, func(name string, _ policy.Queue) bool { return !p.rights.Allows(access.View, name) })
	maps.DeleteFunc(part.Quotas, func(name string, _ policy.Quota) bool { return !p.rights.Allows(access.View, name) })
	return part
}

// needToChange keeps an admin of some names from reaching others by way of the policy.
func (p *permissions) needToChange(change *policy.Change) *refusal.Error {
	refused := cmp.Or(p.need(access.Admin, change.DeleteQueues...), p.need(access.Admin, change.DeleteQuotas...))
	if change.Replace || change.Set.Usage != (policy.Usage{}) {
		refused = p.need(access.Admin, access.Everything)
	}
	for _, place := range change.Unset {
		if place.Section == policy.UsageSection {
			place.Name = access.Everything
		}
		refused = cmp.Or(refused, p.need(access.Admin, place.Name))
	}
	for name := range change.Set.Quotas {
		refused = cmp.Or(refused, p.need(access.Admin, name))
	}
	for name, q := range change.Set.Queues {
		refused = cmp.Or(refused, p.need(access.Admin, name))
		for _, target := range []*string{q.RetryQueue, q.DeadLetter} {
			if target != nil && *target != "" {
				refused = cmp.Or(refused, p.need(access.Publish, *target))
			}
		}
		for _, quotas := range []*[]string{q.PublishQuota, q.DeliveryQuota} {
			if quotas != nil {
				refused = cmp.Or(refused, p.need(access.Acquire, *quotas...))
			}
		}
	}
	return refused
}

// require checks one right before a call that does not read the replica itself.
func (c *Caller) require(ctx context.Context, right access.Right, name string) error {
	return c.read(ctx, func(_ *fsm.Machine, p *permissions) error { return asError(p.need(right, name)) })
}

// RequireAdmin returns nil only for a caller who runs the cluster.
func (c *Caller) RequireAdmin(ctx context.Context) error {
	return c.require(ctx, access.Admin, access.Everything)
}

// asError keeps a nil refusal from becoming an error that is not nil.
func asError(refused *refusal.Error) error {
	if refused == nil {
		return nil
	}
	return refused
}

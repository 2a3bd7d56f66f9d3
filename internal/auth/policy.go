package auth

import (
	"cmp"
	"maps"

	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Visible is the part of the policy that the user may view.
func (p *Permissions) Visible(doc *policy.Document) *policy.Document {
	if p.rights.Allows(access.View, access.Everything) {
		return doc
	}
	part := &policy.Document{Usage: doc.Usage, Queues: maps.Clone(doc.Queues), Quotas: maps.Clone(doc.Quotas)}
	maps.DeleteFunc(part.Queues, func(name string, _ policy.Queue) bool { return !p.rights.Allows(access.View, destination.Name(name)) })
	maps.DeleteFunc(part.Quotas, func(name string, _ policy.Quota) bool { return !p.rights.Allows(access.View, destination.Name(name)) })
	return part
}

// NeedToChange keeps an admin of some names from reaching others by way of the policy.
func (p *Permissions) NeedToChange(change *policy.Change) *refusal.Error {
	refused := cmp.Or(p.NeedOver(access.Admin, change.DeleteQueues...), p.NeedOver(access.Admin, change.DeleteQuotas...))
	if change.Replace || change.Set.Usage != (policy.Usage{}) {
		refused = p.NeedOver(access.Admin, access.Everything)
	}
	for _, place := range change.Unset {
		if place.Section == policy.UsageSection {
			place.Name = access.Everything
		}
		refused = cmp.Or(refused, p.NeedOver(access.Admin, place.Name))
	}
	for name := range change.Set.Quotas {
		refused = cmp.Or(refused, p.NeedOver(access.Admin, name))
	}
	for name, q := range change.Set.Queues {
		refused = cmp.Or(refused, p.NeedOver(access.Admin, name))
		for _, target := range []*string{q.RetryQueue, q.DeadLetter} {
			if target != nil && *target != "" {
				refused = cmp.Or(refused, p.NeedOver(access.Publish, *target))
			}
		}
		for _, quotas := range []*[]string{q.PublishQuota, q.DeliveryQuota} {
			if quotas != nil {
				refused = cmp.Or(refused, p.NeedOver(access.Acquire, *quotas...))
			}
		}
	}
	return refused
}

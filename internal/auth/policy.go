package auth

import (
	"cmp"
	"maps"

	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Visible is the part of the policy that the user may view, with fingerprints for the keys that the user may not see.
func (p *Permissions) Visible(doc *policy.Document) *policy.Document {
	if p.rights.RunCluster() {
		return doc
	}
	part := &policy.Document{Usage: doc.Usage, Queues: maps.Clone(doc.Queues), Quotas: maps.Clone(doc.Quotas), Schedules: maps.Clone(doc.Schedules)}
	maps.DeleteFunc(part.Queues, func(name string, _ policy.Queue) bool { return !p.rights.Allows(access.View, destination.Name(name)) })
	maps.DeleteFunc(part.Quotas, func(name string, _ policy.Quota) bool { return !p.rights.Allows(access.View, destination.Name(name)) })
	maps.DeleteFunc(part.Schedules, func(name string, s policy.Schedule) bool {
		return !p.rights.Allows(access.View, destination.Name(name)) || !p.rights.Allows(access.View, s.Destination().Name)
	})
	for name, quota := range part.Quotas {
		part.Quotas[name] = p.ShownRule(name, quota)
	}
	return part
}

// NeedToChange keeps an admin of some names from reaching others by way of the policy. It also refuses
// a change that has the fingerprints of Visible for keys.
func (p *Permissions) NeedToChange(doc *policy.Document, change *policy.Change) *refusal.Error {
	refused := cmp.Or(p.NeedOver(access.Admin, change.DeleteQueues...), p.NeedOver(access.Admin, change.DeleteQuotas...),
		p.NeedOver(access.Admin, change.DeleteSchedules...))
	if change.Replace || change.Set.Usage != (policy.Usage{}) {
		refused = p.NeedOver(access.Admin, access.Everything)
	}
	for _, place := range change.Unset {
		if place.Section == policy.UsageSection {
			place.Name = access.Everything
		}
		refused = cmp.Or(refused, p.NeedOver(access.Admin, place.Name))
		if place.Section == policy.SchedulesSection {
			refused = cmp.Or(refused, p.needToSchedule(doc, place.Name, ""))
		}
	}
	for name, s := range change.Set.Schedules {
		refused = cmp.Or(refused, p.NeedOver(access.Admin, name), p.needToSchedule(doc, name, s.Destination().Name))
	}
	for name := range change.Set.Quotas {
		refused = cmp.Or(refused, p.NeedOver(access.Admin, name))
	}
	for name, q := range change.Set.Queues {
		refused = cmp.Or(refused, p.NeedOver(access.Admin, name))
		for _, target := range q.Targets() {
			refused = cmp.Or(refused, p.NeedOver(access.Publish, target.Reach()))
		}
		for _, quotas := range []*[]string{q.PublishQuota, q.DeliveryQuota} {
			if quotas != nil {
				refused = cmp.Or(refused, p.NeedOver(access.Acquire, *quotas...))
			}
		}
	}
	return cmp.Or(refused, checkUnmasked(change))
}

// needToSchedule takes any edit of a schedule for a publish: to its new destination, or else to the one that it has.
func (p *Permissions) needToSchedule(doc *policy.Document, name string, to destination.Name) *refusal.Error {
	old := doc.Schedules[name]
	if to = cmp.Or(to, old.Destination().Name); to == "" {
		return nil // the change is refused for that
	}
	return p.Need(access.Publish, to)
}

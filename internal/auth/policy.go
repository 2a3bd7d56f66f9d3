package auth

import (
	"cmp"
	"maps"
	"slices"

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
	part := &policy.Document{
		Usage: doc.Usage, Queues: maps.Clone(doc.Queues), Topics: maps.Clone(doc.Topics), Routes: maps.Clone(doc.Routes),
		Quotas: maps.Clone(doc.Quotas), Schedules: maps.Clone(doc.Schedules),
	}
	hidden := func(name destination.Name) bool { return !p.rights.Allows(access.View, name) }
	for _, entries := range []map[string]policy.Queue{part.Queues, part.Topics} {
		maps.DeleteFunc(entries, func(name string, _ policy.Queue) bool { return hidden(destination.Name(name)) })
	}
	maps.DeleteFunc(part.Routes, func(_ string, r policy.Route) bool {
		return hidden(r.Source().Name) || slices.ContainsFunc(reachOf(&r), func(to string) bool { return hidden(destination.Name(to)) })
	})
	maps.DeleteFunc(part.Quotas, func(name string, _ policy.Quota) bool { return hidden(destination.Name(name)) })
	maps.DeleteFunc(part.Schedules, func(name string, s policy.Schedule) bool {
		return hidden(destination.Name(name)) || hidden(s.Destination().Name)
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
		p.NeedOver(access.Admin, change.DeleteSchedules...), p.NeedOver(access.Admin, change.DeleteTopics...))
	if change.Replace || change.Set.Usage != (policy.Usage{}) {
		refused = p.NeedOver(access.Admin, access.Everything)
	}
	for _, name := range change.DeleteRoutes {
		refused = cmp.Or(refused, p.needToRoute(doc.Routes[name]))
	}
	for name, r := range change.Set.Routes {
		refused = cmp.Or(refused, p.needToRoute(doc.Routes[name]), p.needToRoute(r))
	}
	for _, place := range change.Unset {
		if place.Section == policy.RoutesSection {
			refused = cmp.Or(refused, p.needToRoute(doc.Routes[place.Name]))
			continue
		}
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
	for entry, q := range change.Set.QueueEntries() {
		refused = cmp.Or(refused, p.NeedOver(access.Admin, entry.Name))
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

// needToRoute is for the settings that a route has or is given. It decides what becomes of its source's
// messages, and publishes them to its targets.
func (p *Permissions) needToRoute(r policy.Route) *refusal.Error {
	refused := p.NeedOver(access.Publish, reachOf(&r)...)
	if r.From != nil {
		refused = cmp.Or(p.NeedOver(access.Admin, string(r.Source().Name)), refused)
	}
	return refused
}

// reachOf lists names and patterns that cover all that a route forwards to.
func reachOf(r *policy.Route) (names []string) {
	named, virtual := r.Targets()
	for _, to := range named {
		names = append(names, string(to.Name))
	}
	for _, v := range virtual {
		names = append(names, string(v.Pattern()))
	}
	return names
}

package policy

import (
	"slices"

	"github.com/sluicemq/sluice/limits"
)

// names selects the entries that c edits, and the overrides that it sets.
func (c *Change) names() selection {
	s := c.Set.all().with(QueuesSection, slices.Values(c.DeleteQueues)).with(TopicsSection, slices.Values(c.DeleteTopics)).
		with(RoutesSection, slices.Values(c.DeleteRoutes)).with(QuotasSection, slices.Values(c.DeleteQuotas)).
		with(SchedulesSection, slices.Values(c.DeleteSchedules))
	for _, place := range c.Unset {
		if place.Section != UsageSection {
			s = append(s, Place{Section: place.Section, Name: place.Name})
		}
	}
	return s.ordered()
}

func (s selection) reaches(section string) bool {
	return slices.ContainsFunc(s, func(entry Place) bool { return entry.Section == section })
}

// quotas yields the selected quotas, without their overrides.
func (s selection) quotas(yield func(Place) bool) {
	for _, entry := range s {
		if entry.Section == QuotasSection && entry.Override == "" && !yield(entry) {
			return
		}
	}
}

// overrides selects, of the selected quotas, the overrides that a change altered, removed or may have
// made wrong.
func (s selection) overrides(before, after *Document) (found selection) {
	for quota := range s.quotas {
		was, is := before.Quotas[quota.Name], after.Quotas[quota.Name]
		meansTheSame := was.algorithm() == is.algorithm() && is.Keyed() && (was.TimeZone != nil || is.TimeZone == nil)
		for key, override := range was.Overrides {
			if !meansTheSame || is.Overrides[key] != override {
				found = append(found, quota.override(key))
			}
		}
	}
	return found
}

// firstUnfitUser selects a queue that can no longer use one of the selected quotas, if there is any.
// One is enough to refuse the change.
func (s selection) firstUnfitUser(before, after *Document) selection {
	narrowed := map[string]bool{}
	for quota := range s.quotas {
		was, existed := before.Quotas[quota.Name]
		is, exists := after.Quotas[quota.Name]
		if existed && (!exists || is.algorithm() != was.algorithm() && slices.Contains(unfitToPublish, is.algorithm())) {
			narrowed[quota.Name] = true
		}
	}
	if len(narrowed) == 0 {
		return nil
	}
	anyUnfit := func(names *[]string, unfit []limits.Algorithm) bool {
		return slices.ContainsFunc(valueOr(names, nil), func(name string) bool {
			if !narrowed[name] {
				return false
			}
			quota, exists := after.Quotas[name]
			return !exists || slices.Contains(unfit, quota.algorithm())
		})
	}
	for place, q := range after.QueueEntries() {
		if anyUnfit(q.PublishQuota, unfitToPublish) || anyUnfit(q.DeliveryQuota, unfitToDeliver) {
			return selection{place}
		}
	}
	return nil
}

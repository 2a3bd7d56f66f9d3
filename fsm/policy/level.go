package policy

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
)

// Level is the first at which every replica reads c and makes the same of it. To unset a key is to
// name it, which a release that does not know the key cannot read either.
func (c *Change) Level() codec.Level {
	level := usageKeys.levelOf(&c.Set.Usage)
	if len(c.Set.Schedules)+len(c.DeleteSchedules)+len(c.Set.Topics)+len(c.DeleteTopics)+len(c.Set.Routes)+len(c.DeleteRoutes) > 0 {
		level = max(level, codec.Stepwise)
	}
	for _, q := range c.Set.Queues {
		level = max(level, queueKeys.levelOf(&q))
		if slices.ContainsFunc(q.Targets(), Target.IsTemplate) {
			level = max(level, codec.Stepwise)
		}
	}
	for _, q := range c.Set.Quotas {
		level = max(level, q.level())
	}
	for _, place := range c.Unset {
		switch place.Section {
		case UsageSection:
			level = max(level, usageKeys.levelNamed(place.Key))
		case QueuesSection:
			level = max(level, queueKeys.levelNamed(place.Key))
		case QuotasSection:
			if level = max(level, quotaKeys.levelNamed(place.Key)); place.Plan != "" || fold(place.Key) == plansGroup {
				level = max(level, codec.Stepwise)
			}
		case SchedulesSection, TopicsSection, RoutesSection:
			level = max(level, codec.Stepwise)
		}
	}
	return level
}

func (q Quota) level() codec.Level {
	level := max(quotaKeys.levelOf(&q), q.Allowance.level())
	for _, override := range q.Overrides {
		level = max(level, override.level())
	}
	if len(q.Plans) > 0 {
		level = max(level, codec.Stepwise)
	}
	return level
}

// level is that of the values, as every release knows the keys.
func (a Allowance) level() codec.Level {
	if a.absolute() != "" || a.inBytes() || a.Rate != nil && a.Rate.Calendar != 0 {
		return codec.Stepwise
	}
	return codec.Original
}

// since marks a key that the releases before a level do not know.
func (k Key[T]) since(level codec.Level) Key[T] {
	k.level = level
	return k
}

// levelOf is the highest level of the keys that t gives.
func (keys table[T]) levelOf(t *T) (level codec.Level) {
	for _, k := range keys {
		if k.level > level {
			if _, given := k.Get(t); given {
				level = k.level
			}
		}
	}
	return level
}

// levelNamed is the original level for a name that is no key, such as a group's.
func (keys table[T]) levelNamed(name string) codec.Level {
	k, _ := keys.find(name)
	return k.level
}

package policy

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"strings"

	"github.com/sluicemq/sluice/limits"
)

// maxPlans bounds those of one quota, which are checked and encoded whenever it changes.
const maxPlans = 100

// Allowance is the settings that say how much a quota admits.
type Allowance struct {
	Rate    *limits.Rate  `json:"rate,omitempty"`
	Burst   *int64        `json:"burst,omitempty"`
	Limit   *limits.Limit `json:"limit,omitempty"`
	MaxWait *Duration     `json:"max_wait,omitempty"`
}

// over takes from base the settings that a does not give.
func (a Allowance) over(base Allowance) Allowance {
	return Allowance{cmp.Or(a.Rate, base.Rate), cmp.Or(a.Burst, base.Burst), cmp.Or(a.Limit, base.Limit), cmp.Or(a.MaxWait, base.MaxWait)}
}

func (a Allowance) closed() bool {
	return a.Rate != nil && a.Rate.Count == 0 || a.Limit != nil && *a.Limit == 0
}

// absolute names a setting that admits nothing or everything, if there is one.
func (a Allowance) absolute() (key string) {
	switch {
	case a.Rate != nil && !a.Rate.Valid():
		return "rate"
	case a.Limit != nil && (*a.Limit == 0 || *a.Limit == limits.Unlimited):
		return "limit"
	}
	return ""
}

// overrideKeys is the settings of a plan or an override.
var overrideKeys = allowanceKeys(func(a *Allowance) *Allowance { return a })

func allowanceKeys[T any](in func(*T) *Allowance) table[T] {
	return table[T]{
		key("rate", rate, func(t *T) **limits.Rate { return &in(t).Rate },
			"what a bucket or a window admits, such as 100/s, 17/30s or 1000/month").onlyFor(rated...),
		key("burst", amount, func(t *T) **int64 { return &in(t).Burst },
			"what a bucket admits at once (default: one period's worth; 1 for leaky-bucket)").onlyFor(buckets...),
		key("limit", permits, func(t *T) **limits.Limit { return &in(t).Limit },
			"permits that a concurrency quota has out at once").onlyFor(limits.Concurrency),
		key("max_wait", duration, func(t *T) **Duration { return &in(t).MaxWait },
			"furthest ahead that a leaky bucket grants a start (default 1s)").onlyFor(limits.LeakyBucket),
	}
}

// exceptions yields the plans and then the overrides of the quota at a place, each in order.
func (q Quota) exceptions(place Place) iter.Seq2[Place, Allowance] {
	return func(yield func(Place, Allowance) bool) {
		for name, plan := range sorted(q.Plans) {
			if !yield(place.plan(name), plan) {
				return
			}
		}
		for key, override := range sorted(q.Overrides) {
			if !yield(place.override(key), override) {
				return
			}
		}
	}
}

// SetOverride adds one setting of one override, typed as KEY:SETTING=VALUE.
func (q *Quota) SetOverride(text string) error {
	return setAllowance(&q.Overrides, text, "an override; write KEY:SETTING=VALUE, such as big-shop:rate=1000/m")
}

// SetPlan adds one setting of one plan, typed as PLAN:SETTING=VALUE.
func (q *Quota) SetPlan(text string) error {
	return setAllowance(&q.Plans, text, "a plan's setting; write PLAN:SETTING=VALUE, such as pro:rate=1000/m")
}

func setAllowance(all *map[string]Allowance, text, form string) error {
	// Keys may hold colons and equals signs; settings and their values never do.
	colon := strings.LastIndex(text, ":")
	name, value, ok := strings.Cut(text[colon+1:], "=")
	if colon < 1 || !ok {
		return fmt.Errorf("%.60q is not %s", text, form)
	}
	k, err := overrideKeys.find(name)
	if err != nil {
		return err
	}
	a := (*all)[text[:colon]]
	if err := k.Set(&a, value); err != nil {
		return err
	}
	*all = put(*all, text[:colon], a)
	return nil
}

// overlayAllowances is a copy of old with the given ones laid over it. It first drops the settings that a
// new algorithm has no use for.
func overlayAllowances(old, given map[string]Allowance, algorithm *limits.Algorithm) map[string]Allowance {
	all := maps.Clone(old)
	if algorithm != nil {
		for name, a := range all {
			overrideKeys.keepFor(*algorithm, &a)
			all[name] = a
		}
	}
	for name, a := range given {
		all = put(all, name, a.over(all[name]))
	}
	return all
}

// unsetAllowance is a copy of old without one setting of one of them, or with no key without that one.
func unsetAllowance(old map[string]Allowance, name, key string) (map[string]Allowance, error) {
	all := maps.Clone(old)
	rest, exists := all[name]
	if delete(all, name); key == "" {
		return all, nil
	}
	err := overrideKeys.unset(&rest, key)
	if exists {
		all[name] = rest
	}
	return all, err
}

package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/limits"
)

// Quota is one named limit. Its methods apply the defaults.
type Quota struct {
	Algorithm *limits.Algorithm `json:"algorithm,omitempty"`
	Allowance
	Per        *string   `json:"per,omitempty"`
	Cost       *string   `json:"cost,omitempty"`
	Shadow     *bool     `json:"shadow,omitempty"`
	MaxWaiting *int64    `json:"max_waiting,omitempty"`
	PermitTTL  *Duration `json:"permit_ttl,omitempty"`
	Breaker
	// Overrides gives single keys or users an allowance of their own, setting by setting.
	Overrides map[string]Allowance `json:"overrides,omitempty"`
}

// Allowance is the settings that say how much a quota admits.
type Allowance struct {
	Rate    *limits.Rate `json:"rate,omitempty"`
	Burst   *int64       `json:"burst,omitempty"`
	Limit   *int64       `json:"limit,omitempty"`
	MaxWait *Duration    `json:"max_wait,omitempty"`
}

// Rule is the limit on one key or user. Its Since is left to the caller, who knows when
// the quota last changed.
func (q Quota) Rule(key string) limits.Rule {
	own := q.Overrides[key]
	rule := limits.Rule{Algorithm: q.algorithm(), Rate: valueOr(cmp.Or(own.Rate, q.Rate), limits.Rate{})}
	switch rule.Algorithm {
	case limits.TokenBucket:
		rule.Burst = valueOr(cmp.Or(own.Burst, q.Burst), rule.Rate.Count)
	case limits.LeakyBucket:
		rule.Burst = valueOr(cmp.Or(own.Burst, q.Burst), 1)
		rule.MaxWait = durationOr(cmp.Or(own.MaxWait, q.MaxWait), time.Second)
	case limits.Concurrency:
		rule.Limit = valueOr(cmp.Or(own.Limit, q.Limit), 0)
	case limits.Breaker:
		rule.Breaker = q.rule()
	case limits.SlidingWindow, limits.FixedWindow:
	}
	return rule
}

func (q Quota) algorithm() limits.Algorithm { return valueOr(q.Algorithm, limits.TokenBucket) }

// PerKey reports whether each key has a counter of its own.
func (q Quota) PerKey() bool { return valueOr(q.Per, perNone) == perKey }

// PerUser reports whether each user has a counter of their own.
func (q Quota) PerUser() bool { return valueOr(q.Per, perNone) == perUser }

// CountsBytes reports whether a message costs its size rather than 1.
func (q Quota) CountsBytes() bool { return valueOr(q.Cost, costRequests) == costBytes }

// Shadowed reports whether the quota only counts what it would refuse.
func (q Quota) Shadowed() bool { return valueOr(q.Shadow, false) }

// WaitingLine is how many callers may wait for the quota at once.
func (q Quota) WaitingLine() int { return int(valueOr(q.MaxWaiting, 1000)) }

// PermitLife is how long a permit lasts when no connection holds it.
func (q Quota) PermitLife() time.Duration { return durationOr(q.PermitTTL, time.Minute) }

// SetOverride adds one setting of one override, typed as KEY:SETTING=VALUE.
func (q *Quota) SetOverride(text string) error {
	// Keys may hold colons and equals signs; settings and their values never do.
	colon := strings.LastIndex(text, ":")
	name, value, ok := strings.Cut(text[colon+1:], "=")
	if colon < 1 || !ok {
		return fmt.Errorf("%.60q is not an override; write KEY:SETTING=VALUE, such as big-shop:rate=1000/m", text)
	}
	k, err := overrideKeys.find(name)
	if err != nil {
		return err
	}
	override := q.Overrides[text[:colon]]
	if err := k.Set(&override, value); err != nil {
		return err
	}
	q.Overrides = put(q.Overrides, text[:colon], override)
	return nil
}

// QuotaKeys lists the settings of a Quota, but for its overrides. The caller must not
// modify the list.
func QuotaKeys() []Key[Quota] { return quotaKeys }

var (
	buckets    = []limits.Algorithm{limits.TokenBucket, limits.LeakyBucket}
	rated      = slices.Concat(buckets, []limits.Algorithm{limits.SlidingWindow, limits.FixedWindow})
	counting   = slices.Concat(rated, []limits.Algorithm{limits.Concurrency})
	algorithms = slices.Concat(counting, []limits.Algorithm{limits.Breaker})
)

var overrideKeys = allowanceKeys(func(a *Allowance) *Allowance { return a })

var quotaKeys = slices.Concat(
	table[Quota]{
		key("algorithm", oneOf(algorithms...), func(q *Quota) **limits.Algorithm { return &q.Algorithm },
			"how the quota limits (default token-bucket)"),
	},
	allowanceKeys(func(q *Quota) *Allowance { return &q.Allowance }),
	table[Quota]{
		key("per", oneOf(perNone, perKey, perUser), func(q *Quota) **string { return &q.Per },
			"give each key or each user a counter (default none: one counter)"),
		key("cost", oneOf(costRequests, costBytes), func(q *Quota) **string { return &q.Cost },
			"whether a message costs 1 or its size (default requests)").onlyFor(counting...),
		key("shadow", boolean, func(q *Quota) **bool { return &q.Shadow },
			"admit everything, and count what would have been refused (default false)"),
		key("max_waiting", integer(0, maxSetting), func(q *Quota) **int64 { return &q.MaxWaiting },
			"most callers that wait in line; more are refused (default 1000)"),
		key("permit_ttl", period, func(q *Quota) **Duration { return &q.PermitTTL },
			"how long a permit lasts when taken without a connection, as over HTTP (default 1m)").onlyFor(limits.Concurrency, limits.Breaker),
	},
	breakerKeys("", func(q *Quota) *Breaker { return &q.Breaker }).onlyFor(limits.Breaker),
)

func allowanceKeys[T any](in func(*T) *Allowance) table[T] {
	return table[T]{
		key("rate", rate, func(t *T) **limits.Rate { return &in(t).Rate },
			"what a bucket or a window admits, such as 100/s, 5/m or 17/30s").onlyFor(rated...),
		key("burst", amount, func(t *T) **int64 { return &in(t).Burst },
			"what a bucket admits at once (default: one period's worth; 1 for leaky-bucket)").onlyFor(buckets...),
		key("limit", amount, func(t *T) **int64 { return &in(t).Limit },
			"permits that a concurrency quota has out at once").onlyFor(limits.Concurrency),
		key("max_wait", duration, func(t *T) **Duration { return &in(t).MaxWait },
			"furthest ahead that a leaky bucket grants a start (default 1s)").onlyFor(limits.LeakyBucket),
	}
}

// onlyFor marks a quota's key as one that no other algorithm reads.
func (k Key[T]) onlyFor(algorithms ...limits.Algorithm) Key[T] {
	k.algorithms = algorithms
	return k
}

func (keys table[T]) onlyFor(algorithms ...limits.Algorithm) table[T] {
	for i, k := range keys {
		keys[i] = k.onlyFor(algorithms...)
	}
	return keys
}

func (k Key[T]) usedBy(algorithm limits.Algorithm) bool {
	return k.algorithms == nil || slices.Contains(k.algorithms, algorithm)
}

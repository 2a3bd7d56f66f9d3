package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/limits"
)

// Quota is one named limit. Its methods apply the defaults.
type Quota struct {
	Algorithm *limits.Algorithm `json:"algorithm,omitempty"`
	Allowance
	TimeZone   *string   `json:"time_zone,omitempty"`
	Overdraft  *bool     `json:"overdraft,omitempty"`
	WarmUp     *Duration `json:"warm_up,omitempty"`
	Adaptive   *bool     `json:"adaptive,omitempty"`
	Per        *string   `json:"per,omitempty"`
	Cost       *string   `json:"cost,omitempty"`
	Shadow     *bool     `json:"shadow,omitempty"`
	MaxWaiting *int64    `json:"max_waiting,omitempty"`
	PermitTTL  *Duration `json:"permit_ttl,omitempty"`
	ReserveTTL *Duration `json:"reserve_ttl,omitempty"`
	Breaker
	// Plans gives the keys or users on a plan another allowance, and Overrides single ones, setting by setting.
	Plans     map[string]Allowance `json:"plans,omitempty"`
	Overrides map[string]Allowance `json:"overrides,omitempty"`
}

// Rule is the limit on one key or user, who is on a plan or on "". An override goes before the plan, unless
// that suspends its keys. The rule's Since and the shifts of its Zone are left to the caller, who has them in the state.
func (q Quota) Rule(plan, key string) limits.Rule {
	a := q.Plans[plan]
	if !a.closed() {
		a = q.Overrides[key].over(a)
	}
	a = a.over(q.Allowance)
	rule := limits.Rule{
		Algorithm: q.algorithm(), Rate: valueOr(a.Rate, limits.Rate{}),
		Overdraft: valueOr(q.Overdraft, false), WarmUp: durationOr(q.WarmUp, 0), Adaptive: valueOr(q.Adaptive, false),
	}
	switch rule.Algorithm {
	case limits.TokenBucket:
		rule.Burst = valueOr(a.Burst, rule.Rate.Count)
	case limits.LeakyBucket:
		rule.Burst, rule.MaxWait = valueOr(a.Burst, 1), durationOr(a.MaxWait, time.Second)
	case limits.Concurrency:
		if rule.Limit = int64(valueOr(a.Limit, 0)); rule.Adaptive {
			rule.Limit = min(rule.Limit, limits.MaxCount)
		}
	case limits.Breaker:
		rule.Breaker = q.rule()
	case limits.FixedWindow:
		if q.TimeZone != nil {
			rule.Zone.Name, rule.Rate.Calendar = *q.TimeZone, cmp.Or(rule.Rate.Calendar, limits.Day)
		}
	case limits.SlidingWindow:
	}
	return rule
}

// algorithm is by default a fixed window for a quota that goes by the calendar.
func (q Quota) algorithm() limits.Algorithm {
	if q.TimeZone != nil || q.Rate != nil && q.Rate.Calendar != 0 {
		return valueOr(q.Algorithm, limits.FixedWindow)
	}
	return valueOr(q.Algorithm, limits.TokenBucket)
}

// Keyed reports whether it has a counter for each key or for each user.
func (q Quota) Keyed() bool { return q.PerKey() || q.PerUser() }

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

// ReservationLife is how long an estimate can be settled.
func (q Quota) ReservationLife() time.Duration { return durationOr(q.ReserveTTL, 15*time.Minute) }

// QuotaKeys lists the settings of a Quota, but for its plans and overrides. The caller must not
// modify the list.
func QuotaKeys() []Key[Quota] { return quotaKeys }

var (
	buckets    = []limits.Algorithm{limits.TokenBucket, limits.LeakyBucket}
	rated      = slices.Concat(buckets, []limits.Algorithm{limits.SlidingWindow, limits.FixedWindow})
	settling   = []limits.Algorithm{limits.TokenBucket, limits.SlidingWindow, limits.FixedWindow}
	counting   = slices.Concat(rated, []limits.Algorithm{limits.Concurrency})
	algorithms = slices.Concat(counting, []limits.Algorithm{limits.Breaker})
)

var quotaKeys = slices.Concat(
	table[Quota]{
		key("algorithm", oneOf(algorithms...), func(q *Quota) **limits.Algorithm { return &q.Algorithm },
			"how the quota limits (default token-bucket, or fixed-window by the calendar)"),
	},
	allowanceKeys(func(q *Quota) *Allowance { return &q.Allowance }),
	table[Quota]{
		key("time_zone", checkedText(checkZone), func(q *Quota) **string { return &q.TimeZone },
			"whose midnight begins a day, a week or a month (default UTC)").onlyFor(limits.FixedWindow).since(codec.Stepwise),
		key("overdraft", boolean, func(q *Quota) **bool { return &q.Overdraft },
			"admit any request while something is left, and charge it in full (default false)").onlyFor(settling...).since(codec.Stepwise),
		key("warm_up", period, func(q *Quota) **Duration { return &q.WarmUp },
			"after a rest, start at a third of the rate and reach it in this time (default: at once)").onlyFor(buckets...).since(codec.Stepwise),
		key("adaptive", boolean, func(q *Quota) **bool { return &q.Adaptive },
			"find the limit from latency and failures, with limit as its ceiling (default false)").onlyFor(limits.Concurrency).since(codec.Stepwise),
		key("per", oneOf(perNone, perKey, perUser), func(q *Quota) **string { return &q.Per },
			"give each key or each user a counter (default none: one counter)"),
		key("cost", oneOf(costRequests, costBytes), func(q *Quota) **string { return &q.Cost },
			"whether a message costs 1 or its size (default requests, or bytes with a rate such as 10MiB/s)").onlyFor(counting...),
		key("shadow", boolean, func(q *Quota) **bool { return &q.Shadow },
			"admit everything, and count what would have been refused (default false)"),
		key("max_waiting", integer(0, maxSetting), func(q *Quota) **int64 { return &q.MaxWaiting },
			"most callers that wait in line; more are refused (default 1000)"),
		key("permit_ttl", period, func(q *Quota) **Duration { return &q.PermitTTL },
			"how long a permit lasts when taken without a connection, as over HTTP (default 1m)").onlyFor(limits.Concurrency, limits.Breaker),
		key("reserve_ttl", period, func(q *Quota) **Duration { return &q.ReserveTTL },
			"how long a reservation can be settled (default 15m)").onlyFor(settling...).since(codec.Stepwise),
	},
	breakerKeys("", func(q *Quota) *Breaker { return &q.Breaker }).onlyFor(limits.Breaker),
)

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

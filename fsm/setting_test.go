package fsm_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/limits"
)

var (
	quotaNames = []string{"rate", "keyed", "slots"}
	planNames  = []string{"free", "pro", "banned"}
)

// policies are whole ones in which the settings work together, as those drawn key by key seldom do.
var policies = append([]string{
	`usage: {store: 1MB}`,
	`{usage: {store: 20000, temp: 5000}, queues: {">": {max_attempts: 2, backoff: 1s}, a: {store_limit: 9000}}}`,
	`queues: {a: {ordered: true, retry_queue: b}, b: {dead_letter: a, max_attempts: 1}, "t.>": {memory_limit: 1000}}`,
	`{routes: {one: {from: a, to: [b, "topic://t.x", "topic://t.y.z"], keep: true}, two: {from: "topic://t.*", to: [b, Consumer.c.VirtualTopic.v, "topic://VirtualTopic.v"]}},
	  topics: {">": {store_limit: 9000, dead_letter: b}}, queues: {b: {priorities: false}}}`,
	`{routes: {one: {from: "topic://>", to: ["{topic}.dead", "*.c.{topic}"]}, two: {from: b, to: a, where: "x = 1", unmatched: drop}}, queues: {">": {selector_aware: true}}}`,
}, quotaPolicies...)

// quotaPolicies are those of them that have every one of quotaNames.
var quotaPolicies = []string{
	`{queues: {a: {publish_quota: [rate], delivery_quota: [keyed]}, b: {delivery_quota: [slots], ordered: true}},
	  quotas: {rate: {rate: 200/s}, keyed: {algorithm: sliding-window, rate: 3/s, per: key}, slots: {algorithm: concurrency, limit: 2}}}`,
	`{queues: {">": {breaker: {failure_ratio: 0.5, min_calls: 2, open_for: 2s, per: key}, dedup_window: 3s}, "t.>": {keep_acked: 1m}, b: {publish_quota: [rate]}},
	  quotas: {rate: {algorithm: leaky-bucket, rate: 50/s}, keyed: {rate: 1/s, per: key}, slots: {algorithm: concurrency, limit: 1, per: key}}}`,
	`{queues: {">": {delivery_quota: [keyed]}, b: {delivery_quota: [rate]}},
	  quotas: {rate: {rate: 1/3650d, burst: 100, cost: bytes}, keyed: {rate: 1/3650d, burst: 3000, cost: bytes, per: key}, slots: {algorithm: breaker, min_calls: 1}}}`,
	`{queues: {a: {retry_queue: b, backoff: 1s, delivery_quota: [keyed, slots], breaker: {min_calls: 1, open_for: 1m}}},
	  quotas: {rate: {rate: 3/s, warm_up: 1m}, keyed: {rate: 2/m, per: key}, slots: {algorithm: concurrency, limit: 30, adaptive: true}}}`,
	`{queues: {">": {retry_queue: b, backoff: 1ms, delivery_quota: [rate], breaker: {min_calls: 1, per: key}}, b: {delivery_quota: [slots]}},
	  quotas: {rate: {algorithm: sliding-window, rate: 5/m}, keyed: {rate: 1/s, per: key, overdraft: true}, slots: {algorithm: concurrency, limit: 1}}}`,
	`{queues: {a: {publish_quota: [rate], delivery_quota: [keyed, slots]}}, quotas: {
	  rate: {rate: 5/day, time_zone: America/Havana, overdraft: true, per: key, plans: {free: {}, pro: {rate: 1000/month}, banned: {rate: 0/week}}},
	  keyed: {rate: 1/s, per: key, plans: {free: {rate: 2/m}, pro: {rate: unlimited}, banned: {rate: 0/s}}},
	  slots: {algorithm: concurrency, limit: 1, adaptive: true, per: key, plans: {pro: {limit: unlimited}, banned: {limit: 0}}}}}`,
	`quotas: {rate: {algorithm: sliding-window, rate: 3/s, reserve_ttl: 5s}, slots: {algorithm: breaker, min_calls: 1},
	  keyed: {rate: 0/s, per: user, warm_up: 3s, plans: {free: {rate: 2/s}, pro: {rate: 50/s}}}}`,
}

// valuesByType has usual and extreme values for each type of policy key. A key takes those that it can.
var valuesByType = map[string]struct{ usual, extreme []string }{
	"bool":     {among("true", "false"), among("true", "false")},
	"size":     {among("2000", "50000", "1MB"), among("0", "1", fmt.Sprint(int64(math.MaxInt64)), "1024TiB")},
	"int":      {among("1", "2", "5", "1000"), among("0", "1", "1000000", fmt.Sprint(int64(limits.MaxCount)), "unlimited")},
	"ratio":    {among("0.5"), among("0", "0.000001", "1")},
	"duration": {among("1s", "3s", "1m"), among("0", "1ns", limits.FormatDuration(limits.MaxDuration))},
	"queue":    {among("a", "b", ""), among(string(longestName), string(temporary))},
	"header":   {among("shop", ""), among(string(longestName))},
	"text":     {among("Europe/Berlin", "UTC"), among("", "Pacific/Apia", "Australia/Lord_Howe", "Pacific/Kiritimati")},
	"names":    {append(among(""), quotaNames...), among(strings.Join(quotaNames, ","), "keyed,rate")},
	"rate": {among("3/s", "200/s", "10/d", "10/d", "5/week", "1KiB/s"), among("0/m", "unlimited", "1/month", "1/1ms", "1/1ns", "1/"+limits.FormatDuration(limits.MaxDuration),
		fmt.Sprint(int64(limits.MaxCount), "/1ns"), fmt.Sprint(int64(limits.MaxCount), "/s"), fmt.Sprint(int64(limits.MaxCount), "/3650d"))},
}

func placesOf[T any](section string, keys []policy.Key[T]) (places []policy.Place) {
	for _, k := range keys {
		places = append(places, policy.Place{Section: section, Key: k.Name})
	}
	return places
}

func everyPolicyKey() []policy.Place {
	return slices.Concat(placesOf(policy.UsageSection, policy.UsageKeys()), placesOf(policy.QueuesSection, policy.QueueKeys()),
		placesOf(policy.QuotasSection, policy.QuotaKeys()))
}

func (w *world) settingFor(kind string) string {
	if strings.Contains(kind, "|") {
		return pick(w, strings.Split(kind, "|")...)
	}
	values, known := valuesByType[kind]
	if !known {
		w.Fatalf("valuesByType has nothing for a policy key of the type %q", kind)
	}
	return value(w, values.usual, values.extreme...)
}

// adorn tries random keys on an entry, and keeps those that the policy in force would accept.
func adorn[T any](w *world, entry T, keys []policy.Key[T], tries int, in func(T) policy.Document) policy.Change {
	for range tries {
		k, tried := pick(w, keys...), entry
		if k.Set(&tried, w.settingFor(k.Type)) != nil {
			continue
		}
		if _, err := w.view().Policy().With(policy.Change{Set: in(tried)}); err == nil || w.oneIn(200) {
			entry = tried
		}
	}
	return policy.Change{Set: in(entry)}
}

// change is as a node logs it. One whose rates in bytes a node would refuse becomes a change of nothing.
func (w *world) change(c policy.Change) fsm.Command {
	c, err := w.view().Policy().Priced(c)
	if err != nil {
		c = policy.Change{}
	}
	command, err := fsm.NewChangePolicy(c)
	testkit.Must(w, err)
	return command
}

// changePolicy now and then holds only for the policy in force, or for one that never was.
func (w *world) changePolicy(uint64) fsm.Command {
	command := w.anyChange().(*fsm.ChangePolicy)
	if w.oneIn(8) {
		command.IfTag = pick(w, w.view().Policy().Tag(), "outdated")
	}
	return command
}

func (w *world) anyChange() fsm.Command {
	pattern, quota := pick(w, ">", "a", "a", "b", "t.>", "*.dead"), pick(w, quotaNames...)
	switch w.IntN(12) {
	case 0, 1:
		return setPolicy(w, pick(w, policies...))
	case 2:
		return w.change(adorn(w, policy.Usage{}, policy.UsageKeys(), 1, func(u policy.Usage) policy.Document { return policy.Document{Usage: u} }))
	case 3:
		place := pick(w, everyPolicyKey()...)
		place.Name = map[string]string{policy.QueuesSection: pattern, policy.QuotasSection: quota}[place.Section]
		if w.oneIn(4) {
			place = policy.Place{Section: policy.QuotasSection, Name: quota, Plan: pick(w, planNames...), Key: pick(w, "", "rate")}
		}
		return w.change(pick(w, policy.Change{Unset: among(place)}, policy.Change{DeleteQueues: among(pattern)}, policy.Change{DeleteQuotas: among(quota)}))
	case 4, 5, 6, 7:
		return w.change(adorn(w, policy.Queue{}, policy.QueueKeys(), pick(w, 1, 4, 20), func(q policy.Queue) policy.Document {
			entries := map[string]policy.Queue{pattern: q}
			if pattern == "t.>" {
				return policy.Document{Topics: entries}
			}
			return policy.Document{Queues: entries}
		}))
	}
	return w.change(w.quotaChange(quota))
}

func (w *world) quotaChange(name string) policy.Change {
	in := func(q policy.Quota) policy.Document { return policy.Document{Quotas: map[string]policy.Quota{name: q}} }
	// It begins with an algorithm and what that one cannot do without.
	var q policy.Quota
	set := func(key string) {
		k := policy.QuotaKeys()[slices.IndexFunc(policy.QuotaKeys(), func(k policy.Key[policy.Quota]) bool { return k.Name == key })]
		for k.Set(&q, w.settingFor(k.Type)) != nil {
		}
	}
	switch set("algorithm"); *q.Algorithm {
	case limits.Concurrency:
		set("limit")
	case limits.Breaker:
	case limits.FixedWindow:
		if set("rate"); q.Rate.Per >= 24*time.Hour && w.oneIn(2) {
			set("time_zone")
		}
	default:
		set("rate")
	}
	c := adorn(w, q, policy.QuotaKeys(), pick(w, 0, 5, 30), in)
	if q = c.Set.Quotas[name]; !q.Keyed() {
		return c
	}
	if *q.Algorithm != limits.Breaker && w.oneIn(2) {
		q.Plans = map[string]policy.Allowance{"free": {}} // with plans, it may admit nothing or everything
		for _, plan := range planNames {
			q.Plans[plan] = adorn(w, q, policy.QuotaKeys(), pick(w, 0, 30), in).Set.Quotas[name].Allowance
		}
	}
	if w.oneIn(2) {
		own := adorn(w, q, policy.QuotaKeys(), 10, in).Set.Quotas[name].Allowance
		q.Overrides = map[string]policy.Allowance{pick(w, "1", "ann"): own}
	}
	return policy.Change{Set: in(q)}
}

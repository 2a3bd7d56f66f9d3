package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

const (
	quotaStatsTopic = "quota-stats"
	// watchedKeys bounds the keys counted for one quota, and shownKeys those reported.
	watchedKeys = 256
	shownKeys   = 10
)

// quotaStats is what the log does not hold, by quota: refusals, most of which never reach
// it, and which keys are hot. It counts from the node's start.
type quotaStats map[string]*quotaStat

type quotaStat struct {
	Refused int64              `json:"refused"`
	Keys    map[string]*HotKey `json:"keys"`
}

// HotKey is one of a quota's busiest keys. Its counts may fall short, never over.
type HotKey struct {
	Key       string `json:"key"`
	Admitted  int64  `json:"admitted"`
	Refused   int64  `json:"refused"`
	Remaining int64  `json:"remaining"`
	State     string `json:"state,omitempty"`
	// Plan is the key's, if the quota has it. Unlimited says that its rule refuses nothing, and Closed that it admits nothing.
	Plan      string `json:"plan,omitempty"`
	Unlimited bool   `json:"unlimited,omitempty"`
	Closed    bool   `json:"closed,omitempty"`
}

func hotter(a, b *HotKey) int {
	return cmp.Or(cmp.Compare(b.Admitted+b.Refused, a.Admitted+a.Refused), cmp.Compare(a.Key, b.Key))
}

func (qs quotaStats) of(name string) *quotaStat {
	if qs[name] == nil {
		qs[name] = &quotaStat{Keys: map[string]*HotKey{}}
	}
	return qs[name]
}

// key makes room by forgetting the colder half, so a flood of one-off keys costs bounded
// memory and leaves the hot ones standing.
func (s *quotaStat) key(key string) *HotKey {
	if s.Keys[key] == nil {
		if len(s.Keys) >= watchedKeys {
			for _, cold := range slices.SortedFunc(maps.Values(s.Keys), hotter)[watchedKeys/2:] {
				delete(s.Keys, cold.Key)
			}
		}
		s.Keys[key] = &HotKey{Key: key}
	}
	return s.Keys[key]
}

// QuotaStats is the refusals and hot keys of quotas, over all the nodes.
type QuotaStats struct{ total quotaStats }

// QuotaStats adds up the nodes' refusals, and the keys of the named quota. Every node sees every
// grant, so of those the one that has run longest knows best.
func (o *Observer) QuotaStats(ctx context.Context, withKeys string) QuotaStats {
	total := quotaStats{}
	for _, answer := range askAll[quotaStats](ctx, o, quotaStatsTopic, withKeys) {
		for quota, s := range answer {
			total.of(quota).Refused += s.Refused
			for _, hot := range s.Keys {
				sum := total[quota].key(hot.Key)
				sum.Admitted, sum.Refused = max(sum.Admitted, hot.Admitted), sum.Refused+hot.Refused
			}
		}
	}
	return QuotaStats{total}
}

// Refused counts since each node's start.
func (s QuotaStats) Refused(quota string) int64 { return s.total.of(quota).Refused }

// Hottest returns a quota's busiest keys, the busiest first, without their Remaining and State.
func (s QuotaStats) Hottest(quota string) (keys []HotKey) {
	hottest := slices.SortedFunc(maps.Values(s.total.of(quota).Keys), hotter)
	for _, hot := range hottest[:min(len(hottest), shownKeys)] {
		keys = append(keys, *hot)
	}
	return keys
}

package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	quotaStatsTopic = "quota-stats"
	// watchedKeys bounds the keys counted for one quota, and shownKeys those reported.
	watchedKeys = 256
	shownKeys   = 10
)

// quotaStats is what the log does not hold, by quota: refusals, most of which never reach
// it, blocked publishes, and which keys are hot. It counts from the node's start.
type quotaStats map[string]*quotaStat

type quotaStat struct {
	Refused int64              `json:"refused"`
	Keys    map[string]*HotKey `json:"keys"`
	// Blocked counts the publishes that wait now, by queue or topic. The empty name stands for those beyond the first reportedClients.
	Blocked map[string]int `json:"blocked,omitempty"`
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
		qs[name] = &quotaStat{Keys: map[string]*HotKey{}, Blocked: map[string]int{}}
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

// ownQuotaStats is this node's answer to QuotaStats.
func (o *Observer) ownQuotaStats(withKeys string) quotaStats {
	answer, named := o.counters.quotaStats(withKeys), 0
	for _, run := range o.waitingProducers() {
		p := &run.latest
		if !byQuota(p.Cause.Code) {
			continue
		}
		s, name := answer.of(p.Cause.Limit), string(p.To.Name)
		if s.Blocked == nil {
			s.Blocked = map[string]int{}
		}
		if _, known := s.Blocked[name]; !known {
			if named++; named > reportedClients {
				name = ""
			}
		}
		s.Blocked[name] += p.Waiting
	}
	return answer
}

func byQuota(code refusal.Code) bool {
	return code == refusal.QuotaExceeded || code == refusal.BreakerOpen
}

// QuotaStats is the refusals, blocked publishes and hot keys of quotas, over all the nodes.
type QuotaStats struct{ total quotaStats }

// QuotaStats adds up the nodes' refusals, and the keys of the named quota. Every node sees every
// grant, so of those the one that has run longest knows best.
func (o *Observer) QuotaStats(ctx context.Context, withKeys string) QuotaStats {
	total := quotaStats{}
	for _, answer := range askAll[quotaStats](ctx, o, quotaStatsTopic, withKeys) {
		for quota, s := range answer {
			total.of(quota).Refused += s.Refused
			for name, publishes := range s.Blocked {
				total[quota].Blocked[name] += publishes
			}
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

// Blocked counts the publishes that wait for a quota, by queue or topic. The empty name stands for any others.
func (s QuotaStats) Blocked(quota string) map[string]int { return s.total.of(quota).Blocked }

// Hottest returns a quota's busiest keys, the busiest first, with only their counts.
func (s QuotaStats) Hottest(quota string) (keys []HotKey) {
	hottest := slices.SortedFunc(maps.Values(s.total.of(quota).Keys), hotter)
	for _, hot := range hottest[:min(len(hottest), shownKeys)] {
		keys = append(keys, *hot)
	}
	return keys
}

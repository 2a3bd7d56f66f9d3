package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/refusal"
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

func (qs quotaStats) admitted(id fsm.CounterID) { qs.of(id.Name).key(id.Key).Admitted++ }

func (qs quotaStats) refused(meter fsm.MeterID) {
	if meter.Kind != fsm.QuotaMeter {
		return
	}
	s := qs.of(meter.Name)
	if s.Refused++; meter.Key != "" {
		s.key(meter.Key).Refused++
	}
}

// refusedByLog counts a refusal against the claim that it names, if that is a quota's.
func (qs quotaStats) refusedByLog(refused *refusal.Error, claims []fsm.Claim) {
	if refused == nil || !slices.Contains([]refusal.Code{refusal.QuotaExceeded, refusal.OverBurst, refusal.BreakerOpen}, refused.Code) {
		return
	}
	if i := slices.IndexFunc(claims, func(c fsm.Claim) bool { return c.Kind == fsm.QuotaMeter && c.Name == refused.Limit }); i >= 0 {
		qs.refused(claims[i].MeterID)
	}
}

// serveQuotaStats answers a peer with the refusals of every quota, and the keys of the named one.
func (b *Broker) serveQuotaStats(_ context.Context, name []byte) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	answer := quotaStats{}
	for quota, s := range b.quotaStats {
		answer[quota] = &quotaStat{Refused: s.Refused}
		if quota == string(name) {
			answer[quota] = s
		}
	}
	return json.Marshal(answer)
}

// gatherQuotaStats adds up the nodes' refusals. Every node sees every grant, so of those the
// one that has run longest knows best.
func (b *Broker) gatherQuotaStats(ctx context.Context, name string) quotaStats {
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	total := quotaStats{}
	for _, data := range b.node.AskAll(ctx, quotaStatsTopic, []byte(name)) {
		var answer quotaStats
		if json.Unmarshal(data, &answer) != nil {
			continue // counts as a node that did not answer
		}
		for quota, s := range answer {
			total.of(quota).Refused += s.Refused
			for _, hot := range s.Keys {
				sum := total[quota].key(hot.Key)
				sum.Admitted, sum.Refused = max(sum.Admitted, hot.Admitted), sum.Refused+hot.Refused
			}
		}
	}
	return total
}

// QuotaInfo describes a quota.
type QuotaInfo struct {
	Name     string       `json:"name"`
	Rule     policy.Quota `json:"rule"`
	Admitted int64        `json:"admitted"`
	// Refused counts since each node's start. WouldRefuse is what shadow mode let through.
	Refused     int64 `json:"refused"`
	WouldRefuse int64 `json:"would_refuse"`
	Waiting     int   `json:"waiting"`
	// A quota with one counter has Remaining, or State if it is a breaker.
	Remaining *int64 `json:"remaining,omitempty"`
	State     string `json:"state,omitempty"`
	// Hottest is left out of a list of quotas.
	Hottest []HotKey `json:"hottest,omitempty"`
}

// Quotas lists by name the quotas that the caller may view.
func (c *Caller) Quotas(ctx context.Context) ([]QuotaInfo, error) { return c.quotas(ctx, "") }

// Quota describes one, with its hottest keys.
func (c *Caller) Quota(ctx context.Context, name string) (QuotaInfo, error) {
	if err := c.require(ctx, access.View, name); err != nil {
		return QuotaInfo{}, err
	}
	infos, err := c.quotas(ctx, name)
	if err != nil {
		return QuotaInfo{}, err
	}
	if i := slices.IndexFunc(infos, func(info QuotaInfo) bool { return info.Name == name }); i >= 0 {
		return infos[i], nil
	}
	return QuotaInfo{}, fsm.NoQuota(name)
}

func (c *Caller) quotas(ctx context.Context, withKeys string) ([]QuotaInfo, error) {
	b := c.broker
	stats := b.gatherQuotaStats(ctx, withKeys)
	infos := []QuotaInfo{}
	err := c.read(ctx, func(m *fsm.Machine, p *permissions) error {
		rules, totals := m.Policy().Quotas, m.QuotaTotals()
		for _, name := range slices.Sorted(maps.Keys(rules)) {
			if !p.rights.Allows(access.View, name) {
				continue
			}
			rule, total, stat := rules[name], totals[name], stats.of(name)
			info := QuotaInfo{
				Name: name, Rule: rule, Refused: stat.Refused,
				Admitted: total.Admitted, WouldRefuse: total.WouldRefuse, Waiting: total.Waiting,
			}
			if !rule.PerKey() && !rule.PerUser() {
				var remaining int64
				if remaining, info.State = m.Level(fsm.CounterID{Name: name}, b.now); info.State == "" {
					info.Remaining = &remaining
				}
			}
			hottest := slices.SortedFunc(maps.Values(stat.Keys), hotter)
			for _, hot := range hottest[:min(len(hottest), shownKeys)] {
				hot.Remaining, hot.State = m.Level(fsm.CounterID{Name: name, Key: hot.Key}, b.now)
				info.Hottest = append(info.Hottest, *hot)
			}
			infos = append(infos, info)
		}
		return nil
	})
	return infos, err
}

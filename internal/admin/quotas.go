package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/observe"
)

// QuotaInfo describes a quota.
type QuotaInfo struct {
	Name     string       `json:"name"`
	Rule     policy.Quota `json:"rule"`
	Admitted int64        `json:"admitted"`
	// Refused counts since each node's start. WouldRefuse is what shadow mode let through.
	Refused     int64 `json:"refused"`
	WouldRefuse int64 `json:"would_refuse"`
	// Waiting is the sum of the callers in its line, the messages whose delivery it holds back and the publishes that it blocks.
	Waiting          int `json:"waiting"`
	WaitingCallers   int `json:"waiting_callers"`
	HeldMessages     int `json:"held_messages"`
	BlockedPublishes int `json:"blocked_publishes"`
	// Queues are those with the most of them, among those that the caller may view.
	Queues []WaitingQueue `json:"queues,omitempty"`
	// Allowance is set for a quota with one counter.
	Allowance
	// Hottest is left out of a list of quotas.
	Hottest []HotKey `json:"hottest,omitempty"`
	// KeysHidden says that fingerprints stand for the keys of Hottest and of the rule's overrides.
	KeysHidden bool `json:"keys_hidden,omitempty"`
}

// WaitingQueue is what one queue or topic has waiting for a quota.
type WaitingQueue struct {
	Queue            string `json:"queue"`
	HeldMessages     int    `json:"held_messages"`
	BlockedPublishes int    `json:"blocked_publishes"`
}

// HotKey is one of a quota's busiest keys.
type HotKey = observe.HotKey

// List lists by name the quotas that the caller may view.
func (c Quotas) List(ctx context.Context) ([]QuotaInfo, error) { return c.describe(ctx, "") }

// Get describes one quota, with its hottest keys.
func (c Quotas) Get(ctx context.Context, name string) (QuotaInfo, error) {
	if err := c.require(ctx, access.View, name); err != nil {
		return QuotaInfo{}, err
	}
	infos, err := c.describe(ctx, name)
	if err != nil {
		return QuotaInfo{}, err
	}
	if i := slices.IndexFunc(infos, func(info QuotaInfo) bool { return info.Name == name }); i >= 0 {
		return infos[i], nil
	}
	return QuotaInfo{}, account.NoQuota(name)
}

func (c Quotas) describe(ctx context.Context, withKeys string) ([]QuotaInfo, error) {
	stats := c.observer.QuotaStats(ctx, withKeys)
	var rules map[string]policy.Quota
	var may *auth.Permissions
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		rules, may = state.Policy().Quotas, p
		return nil
	})
	infos := []QuotaInfo{}
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		if may.Allows(access.View, destination.Name(name)) {
			infos = append(infos, QuotaInfo{Name: name, Rule: rules[name], Refused: stats.Refused(name), Hottest: stats.Hottest(name)})
		}
	}
	for some := range slices.Chunk(infos, observe.QuotasPerLook) {
		err = cmp.Or(err, c.replica.Read(func(state fsm.View) error {
			for i := range some {
				some[i].addCounts(state.Accounts(), c.replica.Now())
			}
			return nil
		}))
	}
	return infos, err
}

func (info *QuotaInfo) addCounts(accounts account.View, now int64) {
	totals := accounts.Totals(info.Name)
	info.Admitted, info.WouldRefuse, info.Waiting = totals.Admitted, totals.WouldRefuse, accounts.Waiting(info.Name)
	if !info.Rule.Keyed() {
		info.Allowance = allowanceOf(new(accounts.Balance(account.CounterID{Name: info.Name}, now)))
	}
	for i := range info.Hottest {
		hot := &info.Hottest[i]
		hot.Remaining, hot.State = accounts.Remaining(account.CounterID{Name: info.Name, Key: hot.Key}, now)
	}
}

// Trend is the trend of one quota.
func (c Quotas) Trend(ctx context.Context, name string) (observe.Trend, error) {
	if _, err := c.Get(ctx, name); err != nil {
		return observe.Trend{}, err
	}
	return c.observer.QuotaTrend(ctx, name), nil
}

// Acquire takes room in quotas. A permit lasts until it is released or its time is up.
func (c Quotas) Acquire(ctx context.Context, ask broker.Acquire) (account.Grant, error) {
	ask.Detached = true
	reply, err := c.broker.Call(ctx, c.identity, func(s *broker.Session, r broker.Request) { s.Acquire(r, &ask) })
	return reply.Grant, err
}

// Release gives back a permit.
func (c Quotas) Release(ctx context.Context, release broker.Release) error {
	_, err := c.broker.Call(ctx, c.identity, func(s *broker.Session, r broker.Request) { s.Release(r, release) })
	return err
}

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
	"github.com/sluicemq/sluice/limits"
)

// shownQueues bounds those that are named for a quota.
const shownQueues = 20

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

// Waiting is the sum of the two.
func (q WaitingQueue) Waiting() int { return q.HeldMessages + q.BlockedPublishes }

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
		if (withKeys == "" || name == withKeys) && may.Allows(access.View, destination.Name(name)) {
			infos = append(infos, QuotaInfo{Name: name, Rule: rules[name], Refused: stats.Refused(name), Hottest: stats.Hottest(name)})
		}
	}
	if len(infos) == 0 {
		return infos, err
	}
	held, err := c.observer.Held(ctx)
	for some := range slices.Chunk(infos, observe.QuotasPerLook) {
		err = cmp.Or(err, c.replica.Read(func(state fsm.View) error {
			for i := range some {
				some[i].addCounts(state.Accounts(), c.replica.Now())
			}
			return nil
		}))
	}
	for i := range infos {
		info := &infos[i]
		info.addWaiting(held[info.Name], stats.Blocked(info.Name), may)
		info.maskKeys(may)
	}
	return infos, err
}

func (info *QuotaInfo) addCounts(accounts account.View, now int64) {
	totals := accounts.Totals(info.Name)
	info.Admitted, info.WouldRefuse, info.WaitingCallers = totals.Admitted, totals.WouldRefuse, accounts.Waiting(info.Name)
	if !info.Rule.Keyed() {
		info.Allowance = allowanceOf(new(accounts.Balance(account.CounterID{Name: info.Name}, now)))
	}
	for i := range info.Hottest {
		hot := &info.Hottest[i]
		b := accounts.Balance(account.CounterID{Name: info.Name, Key: hot.Key}, now)
		hot.Remaining, hot.State, hot.Plan, hot.Unlimited, hot.Closed = b.Remaining, b.State, b.Plan, b.Rule.Unlimited(), b.Rule.Closed()
		if hot.Unlimited {
			hot.Remaining = limits.MaxCount
		}
	}
}

// addWaiting counts what waits in any queue, and names only the queues that the caller may view.
func (info *QuotaInfo) addWaiting(held, blocked map[string]int, may *auth.Permissions) {
	var queues []WaitingQueue
	for name, messages := range held {
		queues, info.HeldMessages = append(queues, WaitingQueue{name, messages, blocked[name]}), info.HeldMessages+messages
	}
	for name, publishes := range blocked {
		if info.BlockedPublishes += publishes; held[name] == 0 {
			queues = append(queues, WaitingQueue{name, 0, publishes})
		}
	}
	info.Waiting = info.WaitingCallers + info.HeldMessages + info.BlockedPublishes
	slices.SortFunc(queues, func(a, b WaitingQueue) int {
		return cmp.Or(cmp.Compare(b.Waiting(), a.Waiting()), cmp.Compare(a.Queue, b.Queue))
	})
	for i := 0; i < len(queues) && len(info.Queues) < shownQueues; i++ {
		if name := destination.Name(queues[i].Queue); name != "" && may.Allows(access.View, name) {
			info.Queues = append(info.Queues, queues[i])
		}
	}
}

func (info *QuotaInfo) maskKeys(may *auth.Permissions) {
	info.Rule, info.KeysHidden = may.ShownRule(info.Name, info.Rule), info.Rule.Keyed() && !may.SeesKeys(info.Name)
	for i := range info.Hottest {
		info.Hottest[i].Key = may.ShownKey(info.Name, info.Hottest[i].Key)
	}
}

// Trend is the trend of one quota.
func (c Quotas) Trend(ctx context.Context, name string) (observe.Trend, error) {
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		refused := p.NeedOver(access.View, name)
		if _, exists := state.Policy().Quotas[name]; refused == nil && !exists {
			refused = account.NoQuota(name)
		}
		return refused.OrNil()
	})
	if err != nil {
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

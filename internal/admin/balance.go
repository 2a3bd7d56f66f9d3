package admin

import (
	"context"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Balance is what one key or user of a quota has left.
type Balance struct {
	Name string `json:"name"`
	Key  string `json:"key"`
	// Plan is the key's, if the quota has it. Overridden says that the key has an override, which goes before
	// a plan that allows anything.
	Plan       string `json:"plan,omitempty"`
	Overridden bool   `json:"overridden,omitempty"`
	// Rate is set for a bucket or a window.
	Rate string `json:"rate,omitempty"`
	Allowance
}

// Allowance is the state of one counter. A breaker has only State, and a key with no limit only Unlimited.
type Allowance struct {
	// Limit is the most that is left at any time. That of an adaptive quota follows the backend.
	Limit     *int64 `json:"limit,omitempty"`
	Remaining *int64 `json:"remaining,omitempty"`
	// Used is above Limit after an overdraft or an overrun.
	Used *int64 `json:"used,omitempty"`
	// ResetMS is how long until all of Limit is left.
	ResetMS   int64  `json:"reset_ms,omitempty"`
	Unlimited bool   `json:"unlimited,omitempty"`
	State     string `json:"state,omitempty"`
}

func allowanceOf(b *account.Balance) Allowance {
	if b.State != "" || b.Rule.Unlimited() {
		return Allowance{State: b.State, Unlimited: b.State == ""}
	}
	return Allowance{Limit: &b.Limit, Remaining: &b.Remaining, Used: &b.Used, ResetMS: ratelimit.Millis(b.Reset)}
}

// Balance reads one key's counter, and spends nothing. Whoever may spend it may read it.
func (c Quotas) Balance(ctx context.Context, name, key string) (balance Balance, err error) {
	if refused := checkQuotaKey(key); refused != nil {
		return balance, refused
	}
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		quota, exists := state.Policy().Quotas[name]
		spends := p.Allows(access.Acquire, destination.Name(name)) && (!quota.PerUser() || key == c.identity.User)
		switch refused := p.NeedOver(access.View, name); {
		case refused != nil && !spends:
			return refused
		case !exists:
			return account.NoQuota(name)
		case !quota.Keyed():
			return account.Unkeyed(name)
		}
		b := state.Accounts().Balance(account.CounterID{Name: name, Key: key}, c.replica.Now())
		balance = Balance{Name: name, Key: key, Plan: b.Plan, Allowance: allowanceOf(&b)}
		if _, balance.Overridden = quota.Overrides[key]; b.Rule.Rate.Per > 0 {
			balance.Rate = b.Rule.Rate.String()
		}
		return nil
	})
	return balance, c.Hint(err, name)
}

// Reset forgets what a key has spent, or closes its breaker. The key is nil for a quota that has one counter.
func (c Quotas) Reset(ctx context.Context, name string, key *string) error {
	command := &fsm.ResetQuota{Quota: name}
	if key != nil {
		command.Key = *key
	}
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		quota, exists := state.Policy().Quotas[name]
		switch refused := p.NeedOver(access.Admin, name); {
		case refused != nil:
			return refused
		case !exists:
			return account.NoQuota(name)
		case key == nil && quota.Keyed():
			return refusal.New(refusal.BadRequest, "quota %q has a counter for each key or user; give the key whose counter is to be reset", name)
		}
		return checkQuotaKey(command.Key).OrNil()
	})
	if err == nil {
		_, err = c.command(ctx, command)
	}
	return c.Hint(err, name)
}

func checkQuotaKey(key string) *refusal.Error {
	if len(key) > message.MaxKey {
		return refusal.New(refusal.TooLarge, "the key is longer than %d bytes; use a hash of it", message.MaxKey)
	}
	return auth.CheckUnmasked(key)
}

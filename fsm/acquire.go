package fsm

import (
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/limits"
)

// Acquire asks quotas for room.
type Acquire account.Request

func (*Acquire) kind() kind { return kindAcquire }

// Code lists the logged fields.
func (a *Acquire) Code(c *codec.Coder) { (*account.Request)(a).Code(c) }

func (a *Acquire) apply(m *Machine, from Address) {
	m.accounts.Callers.Acquire(account.Caller(from), (*account.Request)(a))
}

// Withdraw refuses an Acquire that still waits.
type Withdraw struct{ Ticket uint64 }

func (*Withdraw) kind() kind { return kindWithdraw }

// Code lists the logged fields.
func (w *Withdraw) Code(c *codec.Coder) { codec.Int(c, &w.Ticket) }

func (w *Withdraw) apply(m *Machine, from Address) {
	m.accounts.Callers.Withdraw(account.Caller{Owner: from.Owner, Ticket: w.Ticket})
}

// Release gives a permit back.
type Release struct {
	Permit uint64
	User   string
	Result limits.Result
	// Costs settles a reservation.
	Costs []account.Cost
}

func (*Release) kind() kind { return kindRelease }

// Code lists the logged fields.
func (r *Release) Code(c *codec.Coder) {
	codec.Int(c, &r.Permit)
	codec.String(c, &r.User)
	codec.Enum(c, &r.Result, limits.Abandoned)
	codec.AddedRecords(c, codec.Stepwise, &r.Costs)
}

func (r *Release) apply(m *Machine, from Address) {
	m.effects.reply(from, m.accounts.Callers.Release(r.Permit, r.User, r.Result, r.Costs))
}

// ResetQuota forgets what one counter has spent.
type ResetQuota struct{ Quota, Key string }

func (*ResetQuota) kind() kind { return kindResetQuota }

// Code lists the logged fields.
func (r *ResetQuota) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.String(c, &r.Quota)
	codec.String(c, &r.Key)
}

func (r *ResetQuota) apply(m *Machine, from Address) {
	refused := m.accounts.Quotas.Reset(r.Quota, r.Key)
	if refused == nil {
		m.revisitAll()
	}
	m.effects.reply(from, refused)
}

func (r *ResetQuota) act(*Answer) Act {
	act := Act{Verb: "reset_quota", Subject: OnQuota, Target: r.Quota}
	if r.Key != "" {
		act.Values = []Value{{"key", r.Key}}
	}
	return act
}

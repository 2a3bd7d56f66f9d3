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
}

func (*Release) kind() kind { return kindRelease }

// Code lists the logged fields.
func (r *Release) Code(c *codec.Coder) {
	codec.Int(c, &r.Permit)
	codec.String(c, &r.User)
	codec.Enum(c, &r.Result, limits.Abandoned)
}

func (r *Release) apply(m *Machine, from Address) {
	m.effects.reply(from, m.accounts.Callers.Release(r.Permit, r.User, r.Result))
}

package fsm

import "github.com/sluicemq/sluice/internal/codec"

// Audited is a command.
type Audited struct{}

func (*Audited) kind() kind { return kindAudited }

// Code lists the logged fields.
func (*Audited) Code(c *codec.Coder) { c.Require(codec.Stepwise) }

func (*Audited) apply(m *Machine, from Address) { m.effects.reply(from, nil) }

type auditLog struct{}

func openAuditLog(*Machine) *auditLog { return &auditLog{} }

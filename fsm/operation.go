package fsm

import "github.com/sluicemq/sluice/internal/codec"

// StartOperation is a command.
type StartOperation struct{}

func (*StartOperation) kind() kind { return kindStartOperation }

// Code lists the logged fields.
func (*StartOperation) Code(c *codec.Coder) { c.Require(codec.Stepwise) }

func (*StartOperation) apply(m *Machine, from Address) { m.effects.reply(from, nil) }

// AdvanceOperation is a command.
type AdvanceOperation struct{}

func (*AdvanceOperation) kind() kind { return kindAdvanceOperation }

// Code lists the logged fields.
func (*AdvanceOperation) Code(c *codec.Coder) { c.Require(codec.Stepwise) }

func (*AdvanceOperation) apply(m *Machine, from Address) { m.effects.reply(from, nil) }

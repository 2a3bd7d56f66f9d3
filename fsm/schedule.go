package fsm

import "github.com/sluicemq/sluice/internal/codec"

// Occur is a command.
type Occur struct{}

func (*Occur) kind() kind { return kindOccur }

// Code lists the logged fields.
func (*Occur) Code(c *codec.Coder) { c.Require(codec.Stepwise) }

func (*Occur) apply(m *Machine, from Address) { m.effects.reply(from, nil) }

type schedules struct{}

func openSchedules(*Machine) *schedules { return &schedules{} }

package fsm

import (
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
)

// ReportDisk is a node's word on its own disk.
type ReportDisk struct {
	Node string
	// Low stops all publishing until this incarnation says otherwise or ends. Every node
	// stores every message, so one full disk is the whole cluster's concern.
	Low bool
	// Store and Temp, if not 0, are default limits that suit this disk.
	Store, Temp int64
}

func (*ReportDisk) kind() kind { return kindReportDisk }

// Code lists the logged fields.
func (r *ReportDisk) Code(c *codec.Coder) {
	codec.String(c, &r.Node)
	codec.Bool(c, &r.Low)
	codec.Int(c, &r.Store)
	codec.Int(c, &r.Temp)
}

func (r *ReportDisk) apply(m *Machine, from Address) {
	m.root.usage.SetLowDisk(from.Owner, r.Node, r.Low)
	m.root.usage.OfferDefaults(r.Store, r.Temp)
	m.effects.reply(from, nil)
}

// Earmark has the next room on a meter that counts bytes kept for its node, after those that asked
// earlier. An amount of 0 gives that up, which the node must do once it has used the room or no
// longer waits.
type Earmark struct{ account.Claim }

func (*Earmark) kind() kind { return kindEarmark }

func (e *Earmark) apply(m *Machine, from Address) {
	m.root.usage.Earmark(from.Owner, e.Claim)
	m.effects.reply(from, nil)
}

package fsm

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
)

// maxTurns bounds the turns, which every publish looks through. Beyond it nodes race for room.
const maxTurns = 256

// turn keeps the next room on a meter for one node's longest-blocked publish. Without it the
// leader's producers, who hear of free room first, would take it all, and small messages would
// starve large ones.
type turn struct {
	owner uint64
	AskTurn
}

func (t *turn) Code(c *codec.Coder) {
	codec.Int(c, &t.owner)
	t.AskTurn.Code(c)
}

// AskTurn puts its node last in line for room on a meter that counts bytes. An amount of 0
// gives the turn up, which the node must do once it has used it or no longer waits.
type AskTurn struct{ Claim }

func (*AskTurn) kind() kind { return kindAskTurn }

// Code lists the logged fields.
func (a *AskTurn) Code(c *codec.Coder) {
	codec.Enum(c, &a.Kind, QuotaMeter)
	a.CounterID.Code(c)
	codec.Int(c, &a.Amount)
}

func (a *AskTurn) apply(m *Machine, from Address) {
	root := m.root
	root.turns = slices.DeleteFunc(root.turns, func(t turn) bool { return t.owner == from.Owner && t.MeterID == a.MeterID })
	if a.Amount > 0 && len(root.turns) < maxTurns {
		root.turns = append(root.turns, turn{from.Owner, *a})
	}
	m.reply(from, nil)
}

// promised is the room on a meter that is kept for those whose turn comes before the owner's.
func (m *Machine) promised(meter MeterID, owner uint64) (bytes int64) {
	for i := range m.root.turns {
		switch t := &m.root.turns[i]; {
		case t.MeterID != meter:
		case t.owner == owner:
			return bytes
		default:
			bytes += t.Amount
		}
	}
	return bytes
}

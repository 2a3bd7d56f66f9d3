package broker

import (
	"fmt"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/refusal"
)

// A producer's publishes are decided in order, so one that a quota blocks for its key would hold up the producer's
// other keys. Letting those overtake it on the node was turned down: the blocked ones would still fill the
// producer's window. Instead it and all after it go back to the client, which gives that key a producer of its own.

// turnsBack answers a publication that is blocked for its key, or comes after one that was, and reports whether it did.
// The meter is what it would wait for, or nil.
func (p *producer) turnsBack(state fsm.View, pub *publication, meter *account.MeterID) bool {
	blocked := meter != nil && pub.mixed && state.Accounts().CountsByKey(*meter)
	if !blocked && (!p.splitting || pub.command.Seq < p.shedFrom) {
		return false
	}
	refused := overloaded("an earlier publish of this producer was turned back; send again from there")
	if blocked {
		refused = &refusal.Error{Code: refusal.QuotaExceeded, Limit: meter.Name, Message: fmt.Sprintf(
			"quota %q has no room for this key; send its publishes through a producer of their own, which can wait", meter.Name)}
	}
	if p.splitting = true; p.shedFrom == 0 || pub.command.Seq < p.shedFrom {
		p.shedFrom = pub.command.Seq
	}
	reply := &Reply{Request: pub.request, Err: refused, Window: p.session.grantWindow(pub), Split: true}
	if len(pub.command.Messages) == 1 {
		reply.KeyHeader = state.KeyHeader(&pub.command.Messages[0])
	}
	p.release(pub)
	p.session.reply(reply)
	return true
}

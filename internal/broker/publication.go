package broker

import (
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/refusal"
)

// publication is a publish or a transaction from its arrival to its Reply.
type publication struct {
	producer *producer
	request  Request
	command  fsm.Publish
	acks     []localAck
	cost     int64
	mixed    bool
	// A resend may have been stored through another node, so only the state machine may refuse it.
	resent                 bool
	firstSent, undecidedAt int64
	// deadline is when blocking ends, or 0.
	deadline int64
	// told is the cause that the client last heard for its being blocked.
	told *refusal.Error
	// passedOver says that others took room it waited for; sawTaken is the meter at its last look,
	// if it has looked.
	passedOver, looked bool
	sawTaken           int64

	// While it is proposed: the room it will take, and the deliveries it will ack.
	claims []account.Claim
	acked  ackedLeases

	// one and fewClaims spare a plain publish two allocations.
	one       [1]fsm.Message
	fewClaims [2]account.Claim
}

func (pub *publication) mayWait(now int64) bool {
	return pub.command.MayBlock && (pub.deadline == 0 || now < pub.deadline)
}

func (pub *publication) cancel() {
	p := pub.producer
	refused := refusal.New(refusal.Canceled, "the publish was withdrawn while it waited for room, and was not stored")
	if l := p.waitlist; l != nil && l.outlook != nil {
		cause := l.causeFor(pub, len(p.waiting)-1)
		refused.Message, refused.Limit, refused.RetryAfter = refused.Message+": "+cause.Message, cause.Limit, cause.RetryAfter
	}
	p.unwait(slices.Index(p.waiting, pub))
	if pub.resent {
		refused = refusal.New(refusal.OutcomeUnknown, "the publish was withdrawn, but its first send may yet be stored")
	}
	p.refuse(pub, refused, account.MeterID{})
	p.resume()
}

func (pub *publication) Answered(a *fsm.Answer) {
	p, b := pub.producer, pub.producer.session.broker
	p.proposed--
	b.admission.claim(pub.claims, -1)
	if a.Blocked || a.Refusal != nil {
		pub.acked.restore()
	} else if pub.command.Prepare && len(pub.acked) > 0 {
		p.session.keepEscrow(pub.command.Branch.Xid, pub.acked)
	}
	if a.Blocked && p.session.ended == nil {
		pub.passedOver = true
		p.bounced = append(p.bounced, pub)
		b.memory.block(&p.session.footprint, pub.cost)
	} else {
		recordRefusedByLog(b.recorder, a.Refusal, pub.claims)
		p.finish(pub, a.Outcome)
	}
	if p.proposed == 0 && len(p.bounced) > 0 {
		for _, bounced := range p.bounced {
			b.memory.block(&p.session.footprint, -bounced.cost)
			p.noteWaiting(bounced)
		}
		p.waiting, p.bounced = append(p.bounced, p.waiting...), nil
		b.admission.resumeLater(p)
	}
}

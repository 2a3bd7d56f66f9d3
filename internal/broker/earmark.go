package broker

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
)

// earmark has the cluster keep room for the first on a waitlist, once others have taken room that
// it waited for. Until then a blocked producer writes nothing.
func (a *admission) earmark(pub *publication, shortage *account.Shortage) {
	l := pub.producer.waitlist
	if shortage.Kind == account.QuotaMeter || shortage.Kind == account.FanOutMeter || l.earmarked != nil || l.producers.Front() != pub.producer.place {
		return
	}
	pub.passedOver = pub.passedOver || pub.looked && shortage.Taken > pub.sawTaken
	if pub.looked, pub.sawTaken = true, shortage.Taken; pub.passedOver {
		l.earmarked = pub
		a.replica.Proposals().Propose(&fsm.Earmark{Claim: shortage.Claim}, nil)
	}
}

// endEarmark follows the publication's own proposal, if there is one, so that still has the room.
func (a *admission) endEarmark(l *waitlist) {
	l.earmarked = nil
	a.replica.Proposals().Propose(&fsm.Earmark{Claim: account.Claim{MeterID: l.meter}}, nil)
}

// earmarkOwner is this node's incarnation if its earmark is for pub, and otherwise nobody.
func (pub *publication) earmarkOwner() uint64 {
	if p := pub.producer; p != nil && p.waitlist != nil && p.waitlist.earmarked == pub {
		return p.session.broker.proposals.Owner()
	}
	return 0
}

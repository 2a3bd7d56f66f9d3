package broker

import "github.com/sluicemq/sluice/fsm"

// askTurn has the cluster keep room for the first in a line, once others have taken room that
// it waited for. Until then a blocked producer writes nothing.
func (a *admission) askTurn(pub *publication, shortage fsm.Shortage) {
	l := pub.producer.line
	if shortage.Kind == fsm.QuotaMeter || l.turn != nil || l.producers.Front() != pub.producer.place {
		return
	}
	pub.passedOver = pub.passedOver || pub.sawTaken != 0 && shortage.Taken > pub.sawTaken
	if pub.sawTaken = shortage.Taken; pub.passedOver {
		l.turn = pub
		a.broker.propose(&fsm.AskTurn{Claim: shortage.Claim}, nil)
	}
}

// endTurn follows the publication's own proposal, if there is one, so that still has the turn.
func (a *admission) endTurn(l *line) {
	l.turn = nil
	a.broker.propose(&fsm.AskTurn{Claim: fsm.Claim{MeterID: l.meter}}, nil)
}

// turnOwner is this node's incarnation if its turn is for pub, and otherwise nobody.
func (pub *publication) turnOwner() uint64 {
	if p := pub.producer; p.line != nil && p.line.turn == pub {
		return p.session.broker.owner
	}
	return 0
}

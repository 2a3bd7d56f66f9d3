package broker

import (
	"cmp"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// Commit stores a transaction's messages and acks its deliveries, all or none.
func (s *Session) Commit(request Request, tx *Transaction) {
	pub := &publication{request: request, command: fsm.Publish{Branch: tx.Branch, Prepare: tx.Prepare}}
	for i := range tx.Messages {
		pub.cost += int64(tx.Messages[i].Cost())
	}
	if invalid := cmp.Or(s.checkTransaction(tx, pub.cost), checkDurations(tx.FullTimeout, tx.Age)); invalid != nil {
		s.submit(pub, &tx.Sequence, tx.Patience, nil, invalid)
		return
	}
	pub.command.Messages = make([]fsm.Message, len(tx.Messages))
	for i := range tx.Messages {
		pub.command.Messages[i].Set(&tx.Messages[i])
	}
	s.submit(pub, &tx.Sequence, tx.Patience, tx.Acks, nil)
}

func (s *Session) checkTransaction(tx *Transaction, cost int64) *refusal.Error {
	if limit := s.broker.MaxTransaction(); len(tx.Messages)+len(tx.Acks) > MaxTransactionOps || cost > int64(limit) {
		return refusal.New(refusal.TooLarge, "the transaction has %d messages and acks, of %s; commit at most %d, of %s, at a time",
			len(tx.Messages)+len(tx.Acks), limits.Size(cost).Approx(), MaxTransactionOps, limits.Size(limit).Approx())
	}
	for i := range tx.Messages {
		if refused := s.checkMessage(&tx.Messages[i]); refused != nil {
			return refused
		}
	}
	return nil
}

// resolveAcks names a transaction's acks as the log knows them.
func (s *Session) resolveAcks(pub *publication, acks []Ack) {
	pub.acks, pub.command.Acks = pub.acks[:0], pub.command.Acks[:0]
	for _, ack := range acks {
		// An unknown consumer is left for the state machine to refuse: this may be the resend
		// of a transaction that was committed through an earlier connection.
		logged := fsm.Ack{Tag: ack.Tag}
		if c := s.consumers[ack.Consumer]; c != nil {
			logged = c.loggedAck(ack.Tag)
		}
		pub.acks = append(pub.acks, localAck{s.consumers[ack.Consumer], ack.Tag})
		pub.command.Acks = append(pub.command.Acks, logged)
	}
}

// localAck is an ack as the client gave it. Its consumer is nil if there was none.
type localAck struct {
	consumer *consumer
	tag      uint64
}

func (ack localAck) stale() bool { return ack.consumer == nil || !ack.consumer.holds(ack.tag) }

// ackedLeases is the deliveries that a proposed transaction acks.
type ackedLeases map[*consumer][]holding

// takeAcked counts a transaction's acks as done from the moment it is proposed, so that any
// credit proposed after it is right for the state it leaves.
func takeAcked(acks []localAck) ackedLeases {
	if len(acks) == 0 {
		return nil
	}
	tags := map[*consumer][]uint64{}
	for _, ack := range acks {
		if !ack.stale() {
			tags[ack.consumer] = append(tags[ack.consumer], ack.tag)
		}
	}
	acked := ackedLeases{}
	for c, tags := range tags {
		ended, _ := c.removeSent(tags, 0)
		if len(ended) > 0 {
			acked[c] = ended
			c.finished(ended, c.backlogged(), c.session.broker.replica.Now(), c.slack())
		}
		c.updateCredit()
	}
	return acked
}

// restore undoes takeAcked for a transaction that did not go through.
func (acked ackedLeases) restore() {
	for c, leases := range acked {
		if !c.removed() {
			c.restore(leases)
			c.keepWatch()
			c.updateCredit()
		}
	}
}

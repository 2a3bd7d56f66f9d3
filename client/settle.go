package client

import (
	"cmp"
	"maps"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

// settlement awaits the reply to one settle frame.
type settlement struct {
	Confirm
	subscription *subscription
}

func (s *subscription) newSettlement() *settlement {
	return &settlement{Confirm: Confirm{client: s.link.client}, subscription: s}
}

func (t *settlement) replied(f *wire.Reply) {
	var err error
	if f.Code != "" {
		err = refusalOf(f.Refusal)
	}
	t.conclude(err)
	t.subscription.answered()
}

func (t *settlement) lost(cause error) {
	t.conclude(refuse(refusal.OutcomeUnknown, "an ack for %q was sent and not confirmed, so its message may come again: %v",
		t.subscription.consumer.source.From, cause))
}

func (t *settlement) conclude(err error) {
	t.answer(err)
	if k := t.subscription.consumer; err != nil {
		t.client.report(err)
		if k.stopping {
			k.err = cmp.Or(k.err, err)
		}
	}
}

// noLease is the error for settling on a subscription that is closing or has ended.
func (s *subscription) noLease() *Error {
	return refuse(refusal.LeaseExpired, "a message of %q is no longer held and may come again: %v",
		s.consumer.source.From, cmp.Or(s.ended, error(errStopped)))
}

// letGo notes that m is settled, by whatever means.
func (s *subscription) letGo(m *Message, verdict wire.Verdict) {
	if m.settled {
		return
	}
	m.settled = true
	delete(s.held, m.tag)
	if verdict == wire.Done {
		s.consumer.acked++
	}
	s.touch()
}

// refuseLate answers an attempt to settle m, if its lease is known to be gone.
func (s *subscription) refuseLate(m *Message) *Confirm {
	if m.settled {
		return answered(refuse(refusal.LeaseExpired, "message %d is already settled; ack or nack it only once", m.ID))
	}
	if s.ended == nil && !s.closing {
		return nil
	}
	m.settled = true
	late := s.newSettlement()
	late.conclude(s.noLease())
	return &late.Confirm
}

// settle ends m. An ack joins the batch for the next write; the rarer verdicts go alone.
func (s *subscription) settle(m *Message, result outcome) *Confirm {
	if refused := s.refuseLate(m); refused != nil {
		return refused
	}
	s.letGo(m, result.verdict)
	if result.verdict != wire.Done {
		alone := s.newSettlement()
		s.send(&wire.Settle{Verdict: result.verdict, Tags: []uint64{m.tag}, Delay: result.delay, Reason: result.reason}, alone)
		return &alone.Confirm
	}
	if s.batch == nil {
		s.batch = s.newSettlement()
	}
	confirm := &s.batch.Confirm
	if s.acks = append(s.acks, m.tag); len(s.acks) == wire.MaxItems {
		s.report()
	}
	return confirm
}

// ackThrough acks m and every earlier message that is still held.
func (s *subscription) ackThrough(m *Message) *Confirm {
	if refused := s.refuseLate(m); refused != nil {
		return refused
	}
	s.report() // the batch names tags below m's, which must still be held when it arrives
	// It goes by the tags since the last such ack or by what is held, whichever is fewer.
	tags := maps.Keys(s.held)
	if m.tag-s.ackedThrough < uint64(len(s.held)) {
		tags = func(yield func(uint64) bool) {
			for tag := s.ackedThrough + 1; tag <= m.tag && yield(tag); tag++ {
			}
		}
	}
	for tag := range tags {
		if earlier := s.held[tag]; earlier != nil && tag <= m.tag {
			s.letGo(earlier, wire.Done)
		}
	}
	s.ackedThrough = m.tag
	all := s.newSettlement()
	s.send(&wire.Settle{UpTo: m.tag}, all)
	return &all.Confirm
}

// touch has the next write report the subscription's acks and progress.
func (s *subscription) touch() {
	s.stale = true
	if l := s.link; !s.listed && l.err == nil {
		s.listed, l.unreported = true, append(l.unreported, s)
		signal(l.wakeWriter)
	}
}

// report sends the batch of acks and the progress, as one frame.
func (s *subscription) report() {
	if s.ended == nil && !s.closing && (s.stale || s.batch != nil) {
		s.send(&wire.Settle{Tags: s.acks}, s.batch)
		s.acks, s.batch = s.acks[:0], nil
	}
}

// send completes f with the progress. With no one to tell, it asks for no reply.
func (s *subscription) send(f *wire.Settle, tell *settlement) {
	f.Consumer, f.Taken, s.stale = s.id, s.taken, false
	if k := s.consumer; k.current == s {
		f.Idle = k.room()
	}
	if tell != nil {
		f.ID = s.link.expect(tell)
		s.unanswered++
	}
	s.link.send(f)
}

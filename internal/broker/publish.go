package broker

import (
	"cmp"
	"maps"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// Publish stores one message.
func (s *Session) Publish(request Request, p *Publish) {
	s.do(request, func() *refusal.Error {
		from, refused := s.producer(&p.Sequence)
		if refused != nil {
			return refused
		}
		if invalid := cmp.Or(s.checkMessage(&p.Message), checkDurations(p.FullTimeout, p.Age)); invalid != nil {
			from.refuseInvalid(request, &p.Sequence, invalid)
			return nil
		}
		pub := &publication{request: request, cost: int64(p.Cost())}
		pub.one[0] = p.logged(&s.broker.coder)
		pub.command.Messages = pub.one[:]
		from.submit(pub, &p.Sequence, p.WhenFull, p.FullTimeout)
		return nil
	})
}

func (s *Session) checkMessage(m *Message) *refusal.Error {
	if refused := m.check(s.broker.config.MaxMessage); refused != nil {
		return refused
	}
	return s.need(access.Publish, m.Destination)
}

// submit gives a valid publication its place in the stream and its patience.
func (p *producer) submit(pub *publication, seq *Sequence, whenFull WhenFull, timeout time.Duration) {
	s, b := p.session, p.session.broker
	pub.producer, pub.resent, pub.firstSent = p, seq.Resent, b.now-int64(seq.Age)
	pub.command.Stream = fsm.Stream{Producer: p.name, Seq: seq.Seq, Seen: seq.Seen}
	pub.command.User = s.login.User
	if mayBlock, limit := b.patience(pub, whenFull, timeout); mayBlock && p.name != "" {
		pub.command.MayBlock = true
		if limit > 0 {
			pub.deadline = pub.firstSent + int64(limit)
		}
	}
	p.accept(pub)
}

// refuseInvalid answers for a publish that fails this node's checks. It uses up its sequence number.
func (p *producer) refuseInvalid(request Request, seq *Sequence, invalid *refusal.Error) {
	s := p.session
	p.skipped = invalid.Code
	outcome := s.broker.outcomeOfInvalid(p, seq, invalid)
	s.reply(&Reply{Request: request, Err: outcome.Refusal, ID: outcome.ID, Duplicate: outcome.Duplicate, Window: s.grantWindow()})
}

// outcomeOfInvalid does not call a resend refused: limits differ between nodes and rights
// change, so its first send may have been stored.
func (b *Broker) outcomeOfInvalid(p *producer, seq *Sequence, invalid *refusal.Error) fsm.Outcome {
	if !seq.Resent || invalid.Code == refusal.BadRequest {
		return fsm.Outcome{Refusal: invalid}
	}
	if outcome, decided := b.machine.Decided(&fsm.Stream{Producer: p.name, Seq: seq.Seq, Age: seq.Age}); decided {
		return outcome
	}
	return fsm.Outcome{Refusal: refusal.New(refusal.OutcomeUnknown, "the first send may have been stored, and this node refuses the resend: %s", invalid.Message)}
}

// patience says whether a publication waits for room, and for how long at most. The
// producer's word goes before the policy's; of several queues, the least patient counts.
func (b *Broker) patience(pub *publication, whenFull WhenFull, timeout time.Duration) (mayBlock bool, limit time.Duration) {
	if whenFull != ByPolicy || timeout > 0 {
		return whenFull != Fail, timeout
	}
	for i := range pub.command.Messages {
		policy := b.machine.PolicyOf(pub.command.Messages[i].Destination)
		if policy.FailWhenFull {
			return false, 0
		}
		limit = time.Duration(queue.Earliest(int64(limit), int64(policy.FullTimeout)))
	}
	return true, limit
}

func (s *Session) producer(seq *Sequence) (*producer, *refusal.Error) {
	switch {
	case seq.Producer == "":
		return &producer{session: s}, nil
	case len(seq.Producer) > maxProducer || seq.Seq == 0:
		return nil, refusal.New(refusal.BadRequest, "a producer's name has at most %d bytes, and its sequence numbers start at 1", maxProducer)
	}
	if p := s.producers[seq.Producer]; p != nil {
		return p, nil
	}
	if len(s.producers) >= MaxProducers {
		maps.DeleteFunc(s.producers, func(_ string, p *producer) bool { return p.unanswered == 0 && p.shedFrom == 0 })
	}
	if len(s.producers) >= MaxProducers {
		return nil, refusal.New(refusal.TooLarge, "this connection has its limit of %d producers at work; open another", MaxProducers)
	}
	// The user is part of the name, or one could use up another's sequence numbers.
	p := &producer{session: s, name: s.login.User + ":" + seq.Producer}
	s.producers[seq.Producer] = p
	return p, nil
}

func (s *Session) grantWindow() int {
	window := s.broker.memory.window()
	s.widestWindow = max(s.widestWindow, window)
	return window
}

package broker

import (
	"cmp"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Publish stores one message.
func (s *Session) Publish(request Request, p *Publish) {
	pub := &publication{request: request, cost: int64(p.Cost()), mixed: p.Mixed}
	invalid := cmp.Or(s.checkMessage(&p.Message), checkDurations(p.FullTimeout, p.Age))
	if invalid == nil {
		pub.one[0].Set(&p.Message)
		pub.command.Messages = pub.one[:]
	}
	s.submit(pub, &p.Sequence, p.Patience, nil, invalid)
}

// submit gives a publication its place in its producer's stream, and its patience. One that is
// invalid only uses up its sequence number.
func (s *Session) submit(pub *publication, seq *Sequence, patience Patience, acks []Ack, invalid *refusal.Error) {
	b := s.broker
	pub.resent, pub.command.User = seq.Resent, s.identity.User
	pub.command.Stream = fsm.Stream{Seq: seq.Seq, Seen: seq.Seen, Unordered: seq.Unordered}
	if seq.Resent {
		pub.command.Producer = s.producerName(seq)
	}
	b.try(pub.command.Messages)
	var seen prospect
	s.lookAndDo(pub.request, func(state fsm.View) {
		pub.firstSent = b.replica.Now() - int64(seq.Age)
		s.resolveAcks(pub, acks)
		tryAgain(state, pub.command.Messages)
		invalid = cmp.Or(invalid, pub.takeKeys(state))
		seen = b.admission.look(state, pub)
	}, func() (refused *refusal.Error) {
		if pub.producer, refused = s.producer(seq); refused != nil {
			return refused
		}
		if invalid != nil {
			pub.refuseInvalid(invalid, &seen)
			return nil
		}
		pub.command.Producer = pub.producer.name
		if b.replica.State().Level() < codec.Stepwise { // the log cannot hold these yet; for a time, the delay stands in
			pub.command.Unordered = false
			for i := range pub.command.Messages {
				pub.command.Messages[i].At, pub.command.Messages[i].Grouping = 0, message.Keyed
			}
		}
		if mayBlock, limit := patience.resolve(b.replica.State(), pub.command.Messages); mayBlock && seq.Producer != "" {
			pub.command.MayBlock = true
			if limit > 0 {
				pub.deadline = pub.firstSent + int64(limit)
			}
		}
		pub.producer.accept(pub)
		return nil
	})
}

// takeKeys applies each destination's key_header.
func (pub *publication) takeKeys(state fsm.View) *refusal.Error {
	for i := range pub.command.Messages {
		m := &pub.command.Messages[i]
		if m.Key != "" && m.Grouping == message.Keyed {
			continue
		}
		header := state.KeyHeader(m)
		if m.KeyBy(header); max(len(m.Key), len(m.Account)) > message.MaxKey {
			return refusal.New(refusal.TooLarge, "header %q is the key_header of %q, and is longer than the %d bytes of a key; use a hash of it", header, m.To, message.MaxKey)
		}
	}
	return nil
}

// refuseInvalid answers for a publication that fails this node's checks. It does not call a resend
// refused: limits differ between nodes and rights change, so its first send may have been stored.
func (pub *publication) refuseInvalid(invalid *refusal.Error, seen *prospect) {
	outcome := fsm.Outcome{Refusal: invalid}
	switch {
	case !pub.resent || invalid.Code == refusal.BadRequest:
	case seen.decided:
		outcome = seen.outcome
	default:
		outcome.Refusal = refusal.New(refusal.OutcomeUnknown, "the first send may have been stored, and this node refuses the resend: %s", invalid.Message)
	}
	s := pub.producer.session
	pub.producer.skipped = invalid.Code
	s.reply(&Reply{Request: pub.request, Err: outcome.Refusal, ID: outcome.ID, Duplicate: outcome.Duplicate, Window: s.grantWindow(pub)})
}

// resolve says whether messages wait for room, and for how long at most. The producer's word goes
// before the policy's; of several queues, the least patient counts.
func (p Patience) resolve(state fsm.View, messages []fsm.Message) (mayBlock bool, limit time.Duration) {
	if p.WhenFull != ByPolicy || p.FullTimeout > 0 {
		return p.WhenFull != Fail, p.FullTimeout
	}
	mayBlock = true
	heed := func(d destination.Destination) {
		policy := state.PolicyAt(d)
		mayBlock, limit = mayBlock && !policy.FailWhenFull, time.Duration(least(int64(limit), int64(policy.FullTimeout)))
	}
	for i := range messages {
		to := messages[i].Destination()
		heed(to)
		for _, end := range state.Ends(&messages[i]) {
			if end != to {
				heed(end)
			}
		}
	}
	return mayBlock, limit
}

// producerName has the user in it, or one could use up another's sequence numbers.
func (s *Session) producerName(seq *Sequence) string {
	if seq.Producer == "" {
		return ""
	}
	return s.identity.User + ":" + seq.Producer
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
		s.forgetRested()
	}
	if len(s.producers) >= MaxProducers {
		return nil, refusal.New(refusal.TooLarge, "this connection has its limit of %d producers at work; open another", MaxProducers)
	}
	p := &producer{session: s, id: seq.Producer, name: s.producerName(seq)}
	s.producers[p.id] = p
	p.noteRest()
	return p, nil
}

// noteRest is called whenever a producer may have come to rest.
func (p *producer) noteRest() {
	if !p.rested && p.id != "" {
		p.rested, p.session.rested = true, append(p.session.rested, p)
	}
}

func (s *Session) forgetRested() {
	for _, p := range s.rested {
		if p.rested = false; p.unanswered == 0 && p.shedFrom == 0 {
			delete(s.producers, p.id)
		}
	}
	s.rested = nil
}

// grantWindow allows as many publishes like pub as memory has room for, and as will not hold up other clients.
func (s *Session) grantWindow(pub *publication) int {
	burst := max(int64(s.broker.proposals.Burst())*pub.cost, InitialWindow)
	window := int(min(int64(s.broker.memory.window(&s.footprint)), burst))
	s.widestWindow = max(s.widestWindow, window)
	return window
}

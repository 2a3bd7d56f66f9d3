package fsm

import (
	"sort"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// producerLife is how long a silent producer's outcomes are kept.
	producerLife = 20 * time.Minute
	// safeResendAge is how old a resend may be and still be taken for new when its producer
	// is unknown. The margin allows for a client's clock running slow.
	safeResendAge = producerLife / 2
	// maxOutcomes is more than a full window can leave unseen.
	maxOutcomes = 8192
)

// Stream places a publish among its producer's others.
type Stream struct {
	// Producer is empty for a publish that is never resent.
	Producer string
	Seq      uint64
	// After is an earlier publish that must be decided first, or 0. Any number between the
	// last decided one and Seq was refused by a node, for the reason in Skipped.
	After   uint64
	Skipped refusal.Code
	// Seen is the number up to which the client needs no more outcomes.
	Seen uint64
	// Age is the time since a resend was first sent, and 0 for a first send.
	Age time.Duration
}

// Code lists the logged fields.
func (s *Stream) Code(c *codec.Coder) {
	codec.String(c, &s.Producer)
	codec.Int(c, &s.Seq)
	codec.Int(c, &s.After)
	codec.String(c, &s.Skipped)
	codec.Int(c, &s.Seen)
	codec.Int(c, &s.Age)
}

// Outcome is how a command ended.
type Outcome struct {
	Refusal *refusal.Error
	// ID is a publish's first message id.
	ID uint64
	// Duplicate says that a dedup id was known, and ID is the earlier message's.
	Duplicate bool
}

// producer is what the machine remembers so that it can answer a resend.
type producer struct {
	created, active int64
	// Numbers up to last are decided, and those up to forgotten have no outcome any more.
	last, forgotten uint64
	outcomes        []decision
}

// decision is the outcome of the numbers after the previous decision's, up to seq.
type decision struct {
	seq uint64
	Outcome
}

func (p *producer) Code(c *codec.Coder) {
	codec.Int(c, &p.created)
	codec.Int(c, &p.active)
	codec.Int(c, &p.last)
	codec.Int(c, &p.forgotten)
	codec.Records(c, &p.outcomes)
}

func (d *decision) Code(c *codec.Coder) {
	codec.Int(c, &d.seq)
	codeRefusal(c, &d.Refusal)
	codec.Int(c, &d.ID)
	codec.Bool(c, &d.Duplicate)
}

// Decided returns the outcome that a publish already has, if it has one.
func (m *Machine) Decided(s *Stream) (Outcome, bool) {
	return m.producers.Peek(s.Producer).decided(s, m.env.Now)
}

// decided works on a nil producer too.
func (p *producer) decided(s *Stream, now int64) (Outcome, bool) {
	if s.Age > safeResendAge && (p == nil || now-int64(s.Age) < p.created-int64(safeResendAge)) {
		return Outcome{Refusal: refusal.New(refusal.OutcomeUnknown,
			"publish %d was first sent %s ago, too long to tell whether it was stored; "+
				"publish it again if a duplicate does less harm than a loss", s.Seq, s.Age.Round(time.Second))}, true
	}
	switch {
	case p == nil || s.Seq > p.last:
		return Outcome{}, false
	case s.Seq <= p.forgotten:
		return Outcome{Refusal: refusal.New(refusal.OutcomeUnknown,
			"the outcome of publish %d is no longer kept; never reuse a producer's sequence numbers", s.Seq)}, true
	}
	return p.outcomes[sort.Search(len(p.outcomes), func(i int) bool { return p.outcomes[i].seq >= s.Seq })].Outcome, true
}

// inStream runs decide once for each number of a producer, and in order.
func (m *Machine) inStream(s *Stream, decide func() Answer) Answer {
	if s.Producer == "" {
		return decide()
	}
	p := m.producers.Edit(s.Producer)
	if outcome, ok := p.decided(s, m.env.Now); ok {
		return Answer{Outcome: outcome}
	}
	if p == nil {
		p = &producer{created: m.env.Now}
		m.producers.Put(s.Producer, p)
		m.schedule(m.env.Now+int64(producerLife), chore{kind: expireProducer, id: CounterID{Name: s.Producer}})
	}
	p.active = m.env.Now
	if s.After > p.last {
		return Answer{Blocked: true}
	}
	answer := decide()
	if !answer.Blocked {
		p.record(s, answer.Outcome)
	}
	return answer
}

func (p *producer) record(s *Stream, outcome Outcome) {
	seen := min(s.Seen, s.Seq-1)
	if s.Seq-1 > max(p.last, seen) {
		code := s.Skipped
		if code == "" {
			code = refusal.Canceled
		}
		refused := refusal.New(code, "the publish was not stored: the node that first received it gave the answer %s", code)
		p.outcomes = append(p.outcomes, decision{s.Seq - 1, Outcome{Refusal: refused}})
	}
	p.outcomes = append(p.outcomes, decision{s.Seq, outcome})
	p.last = s.Seq
	p.forgotten = max(p.forgotten, seen)
	for p.outcomes[0].seq <= p.forgotten || len(p.outcomes) > maxOutcomes {
		p.forgotten = max(p.forgotten, p.outcomes[0].seq)
		p.outcomes = p.outcomes[1:]
	}
}

func (m *Machine) expireProducer(name string) {
	if due := m.producers.Peek(name).active + int64(producerLife); due > m.env.Now {
		m.schedule(due, chore{kind: expireProducer, id: CounterID{Name: name}})
		return
	}
	m.producers.Delete(name)
}

package fsm

import (
	"cmp"
	"sort"
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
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

// producer is what the machine remembers so that it can answer a resend.
type producer struct {
	created, active int64
	// Numbers up to last are decided, and those up to forgotten have no outcome any more.
	last, forgotten uint64
	outcomes        []decision
}

func (p *producer) Code(c *codec.Coder) {
	codec.Int(c, &p.created)
	codec.Int(c, &p.active)
	codec.Int(c, &p.last)
	codec.Int(c, &p.forgotten)
	codec.Records(c, &p.outcomes)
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
	return p.outcomes[sort.Search(len(p.outcomes), func(i int) bool { return p.outcomes[i].seq >= s.Seq })].worded(), true
}

// producers is all that are remembered.
type producers struct {
	table  *store.Table[string, producer, *producer]
	root   *root
	chores chores
}

func openProducers(s *store.Store, root *root, chores chores) producers {
	return producers{store.Paged[string, producer](s, store.Producers, store.AppendString), root, chores}
}

// inStream runs decide once for each number of a producer, and in order.
func (ps producers) inStream(s *Stream, decide func() Answer) Answer {
	if s.Producer == "" {
		return decide()
	}
	now, p := ps.root.Time, ps.table.Edit(s.Producer)
	if outcome, ok := p.decided(s, now); ok {
		return Answer{Outcome: outcome}
	}
	if p == nil {
		p = &producer{created: now}
		ps.table.Put(s.Producer, p)
		ps.expireAt(now+int64(producerLife), s.Producer)
	}
	p.active = now
	if s.After > p.last {
		return Answer{Blocked: true}
	}
	answer := decide()
	if !answer.Blocked {
		p.record(s, answer.Outcome, ps.root.level)
	}
	return answer
}

func (p *producer) record(s *Stream, outcome Outcome, level codec.Level) {
	seen := min(s.Seen, s.Seq-1)
	if s.Seq-1 > max(p.last, seen) {
		code := cmp.Or(s.Skipped, refusal.Canceled)
		skipped := refusal.New(code, "the publish was not stored: the node that first received it gave the answer %s", code)
		p.outcomes = append(p.outcomes, newDecision(s.Seq-1, Outcome{Refusal: skipped}, level))
	}
	p.outcomes = append(p.outcomes, newDecision(s.Seq, outcome, level))
	p.last = s.Seq
	p.forgotten = max(p.forgotten, seen)
	for p.outcomes[0].seq <= p.forgotten || len(p.outcomes) > maxOutcomes {
		p.forgotten = max(p.forgotten, p.outcomes[0].seq)
		p.outcomes = p.outcomes[1:]
	}
}

func (ps producers) expireAt(due int64, name string) {
	ps.chores.add(due, chore{kind: expireProducer, id: account.CounterID{Name: name}})
}

func (ps producers) expire(name string) {
	if due := ps.table.Peek(name).active + int64(producerLife); due > ps.root.Time {
		ps.expireAt(due, name)
		return
	}
	ps.table.Delete(name)
}

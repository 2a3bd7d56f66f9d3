package fsm

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

const (
	// producerLife is how long a silent producer's outcomes are kept.
	producerLife = 20 * time.Minute
	// safeResendAge is how old a resend may be and still be taken for new when its producer
	// is unknown. The margin allows for a client's clock running slow.
	safeResendAge = producerLife / 2
	// maxOutcomes is more than a full window can leave unseen.
	maxOutcomes = 8192
	// fewOutcomes is as many as a producer gains while the metadata is full.
	fewOutcomes = 256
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
	// Unordered says that a number which was passed over may still come, and is then decided as any other.
	Unordered bool
}

// Code lists the logged fields.
func (s *Stream) Code(c *codec.Coder) {
	codec.String(c, &s.Producer)
	codec.Int(c, &s.Seq)
	codec.Int(c, &s.After)
	codec.String(c, &s.Skipped)
	codec.Int(c, &s.Seen)
	codec.Int(c, &s.Age)
	codec.Added(c, codec.Stepwise, &s.Unordered, codec.Bool)
}

// producer is what the machine remembers so that it can answer a resend.
type producer struct {
	created, active sat.Time
	// Numbers up to last are decided, and those up to forgotten have no outcome any more.
	last, forgotten uint64
	outcomes        []decision
	// fading says that it has been silent for safeResendAge.
	fading bool
	// weight is the sum of theirs.
	weight int
}

func (p *producer) Code(c *codec.Coder) {
	p.created.Code(c)
	p.active.Code(c)
	codec.Int(c, &p.last)
	codec.Int(c, &p.forgotten)
	if codec.Records(c, &p.outcomes); c.Reading() {
		for i := range p.outcomes {
			p.weight += p.outcomes[i].weight()
		}
	}
	codec.Added(c, codec.Stepwise, &p.fading, codec.Bool)
}

// weighProducer counts its chore too, which has the key again.
func weighProducer(keyBytes int, p *producer) int {
	return 3*queue.RecordWeight + 2*keyBytes + p.weight
}

// decided works on a nil producer too.
func (p *producer) decided(s *Stream, now sat.Time) (Outcome, bool) {
	if s.Age > safeResendAge && (p == nil || s.Age-safeResendAge > now.Sub(p.created)) {
		return Outcome{Refusal: refusal.New(refusal.OutcomeUnknown,
			"publish %d was first sent %s ago, too long to tell whether it was stored; "+
				"publish it again if a duplicate does less harm than a loss", s.Seq, s.Age.Round(time.Second))}, true
	}
	switch {
	case p == nil || s.Seq > p.last:
		return Outcome{}, false
	case s.Unordered && !p.remembers(s.Seq) && (s.Seq > p.forgotten || s.Age == 0):
		return Outcome{}, false
	case s.Seq <= p.forgotten:
		return Outcome{Refusal: refusal.New(refusal.OutcomeUnknown,
			"the outcome of publish %d is no longer kept; never reuse a producer's sequence numbers", s.Seq)}, true
	}
	at, _ := p.find(s.Seq)
	return p.outcomes[at].worded(), true
}

// find returns the index of the first decision at or after a number.
func (p *producer) find(seq uint64) (at int, exact bool) {
	return slices.BinarySearchFunc(p.outcomes, seq, func(d decision, seq uint64) int { return cmp.Compare(d.seq, seq) })
}

func (p *producer) remembers(seq uint64) bool {
	_, exact := p.find(seq)
	return exact
}

// awaits reports whether the publish that must be decided before s is not.
func (p *producer) awaits(s *Stream) bool {
	return s.After > p.last || s.Unordered && s.After > p.forgotten && !p.remembers(s.After)
}

// producers is all that are remembered.
type producers struct {
	table  *store.Table[string, producer, *producer]
	root   *root
	chores chores
	meters *account.Meters
}

func openProducers(s *store.Store, root *root, chores chores, meters *account.Meters) producers {
	table := store.Paged[string, producer](s, store.Producers, store.AppendString)
	return producers{table.Metered(root.usage.MetadataMeter(account.ProducerMetadata), weighProducer), root, chores, meters}
}

// inStream runs decide once for each number of a producer, and in order.
func (ps producers) inStream(s *Stream, decide func() Answer) Answer {
	if s.Producer == "" {
		return decide()
	}
	now, p := ps.root.now(), ps.table.Edit(s.Producer)
	if outcome, ok := p.decided(s, now); ok {
		return Answer{Outcome: outcome}
	}
	full := ps.meters.Full(account.ProducerMetadata)
	if p == nil && full {
		return Answer{Outcome: Outcome{Refusal: ps.meters.NoRoom(account.ProducerMetadata)}}
	}
	if p == nil {
		p = &producer{created: now}
		ps.table.Put(s.Producer, p)
		ps.expireAt(now.Add(ps.silence()), s.Producer)
	}
	p.active, p.fading = now, false
	if p.awaits(s) {
		return Answer{Blocked: true}
	}
	answer := decide()
	if !answer.Blocked {
		keep := maxOutcomes
		if full {
			keep = max(len(p.outcomes), fewOutcomes)
		}
		p.record(s, answer.Outcome, ps.root.level, keep)
	}
	return answer
}

func (p *producer) record(s *Stream, outcome Outcome, level codec.Level, keep int) {
	seen := min(s.Seen, s.Seq-1)
	if !s.Unordered && s.Seq-1 > max(p.last, seen) {
		code := cmp.Or(s.Skipped, refusal.Canceled)
		skipped := refusal.New(code, "the publish was not stored: the node that first received it gave the answer %s", code)
		p.add(newDecision(s.Seq-1, Outcome{Refusal: skipped}, level))
	}
	p.add(newDecision(s.Seq, outcome, level))
	p.last = max(p.last, s.Seq)
	p.forgotten = max(p.forgotten, seen)
	for len(p.outcomes) > 0 && p.outcomes[0].seq <= p.forgotten || len(p.outcomes) > keep {
		p.forgotten = max(p.forgotten, p.outcomes[0].seq)
		p.outcomes, p.weight = p.outcomes[1:], p.weight-p.outcomes[0].weight()
	}
}

func (p *producer) add(d decision) {
	at := len(p.outcomes)
	if d.seq < p.last {
		at, _ = p.find(d.seq)
	}
	p.outcomes, p.weight = slices.Insert(p.outcomes, at, d), p.weight+d.weight()
}

func (ps producers) expireAt(due sat.Time, name string) {
	ps.chores.add(due, &chore{kind: expireProducer, id: account.CounterID{Name: name}})
}

// silence is how long after its last publish a producer is first looked at.
func (ps producers) silence() time.Duration {
	if ps.root.level < codec.Stepwise {
		return producerLife
	}
	return safeResendAge
}

// expire forgets a producer in two stages. Log time jumps when a cluster that was down starts under a
// fast clock, and one stage could so pass before a resend that is seconds old.
func (ps producers) expire(name string) {
	p, now := ps.table.Edit(name), ps.root.now()
	switch due := p.active.Add(ps.silence()); {
	case due.After(now):
		ps.expireAt(due, name)
	case !p.fading && ps.root.level >= codec.Stepwise:
		p.fading = true
		ps.expireAt(now.Add(producerLife-safeResendAge), name)
	default:
		ps.table.Delete(name)
	}
}

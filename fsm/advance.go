package fsm

import (
	"math"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// AdvanceOperation acts on those of the targets that are still at their positions.
type AdvanceOperation struct {
	Name   string
	Number uint64
	// Targets may be empty, to tell of progress alone.
	Targets  []queue.Position
	Examined int64
	Passed   Passed
	// Last ends the operation. A target that has moved by then has been leased, and counts as held.
	Last bool
	// Stop ends it early, for this reason.
	Stop refusal.Code
}

func (*AdvanceOperation) kind() kind { return kindAdvanceOperation }

// Code lists the logged fields.
func (a *AdvanceOperation) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.String(c, &a.Name)
	codec.Int(c, &a.Number)
	codec.Records(c, &a.Targets)
	codec.Int(c, &a.Examined)
	a.Passed.Code(c)
	codec.Bool(c, &a.Last)
	codec.String(c, &a.Stop)
}

func (a *AdvanceOperation) apply(m *Machine, from Address) {
	if o := m.operations.table.Peek(a.Name); o == nil || o.Number != a.Number || !o.Running() {
		m.effects.reply(from, refusal.New(refusal.NotFound, "operation %q has ended; `sluice operation list` shows how", a.Name))
		return
	}
	o := m.operations.table.Edit(a.Name)
	step := operationStep{m: m, Operation: o, queue: m.queues.edit(o.Queue), stop: a.Stop}
	targets := a.Targets[:min(len(a.Targets), MaxTargets)]
	m.effects.Work.items += len(targets)
	var acted int64
	for i := 0; i < len(targets) && step.stop == "" && !o.Counted(); i++ {
		if held, removed := step.queue.Remove(m.env, &targets[i], step.may); removed {
			step.dispose(&held)
			acted++
		}
	}
	if a.Stop == "" {
		o.Examined, o.Passed = a.Examined, a.Passed
	}
	if a.Last && step.stop == "" && !o.Counted() {
		o.Passed.Held += int64(len(targets)) - acted
	}
	if a.Last || step.stop != "" || o.Counted() {
		m.operations.end(o, step.queue, step.stop)
	}
	m.effects.answer(Answer{To: from, Moved: acted})
}

// Counted reports whether it has acted on as many as were asked for.
func (o *Operation) Counted() bool { return o.Filter.Count > 0 && o.Done >= o.Filter.Count }

// Count adds a message that was acted on in this state.
func (o *Operation) Count(state queue.State) {
	if o.Verb == PurgeEach && state == queue.Acked && o.Filter.State != queue.Acked {
		o.Forgotten++
	} else {
		o.Done++
	}
}

// operationStep is one AdvanceOperation at work.
type operationStep struct {
	*Operation
	m     *Machine
	queue *queue.Queue
	// stop is why the operation can go no further.
	stop refusal.Code
}

// may says whether a message can go where it is to.
func (s *operationStep) may(held *queue.Held) bool {
	switch acked := held.State == queue.Acked; s.Verb {
	case RedriveEach:
		return !acked && held.Ref.Origin() != ""
	case MoveEach:
		return !acked && s.exists(s.To) && s.fits(s.To, held)
	case ReplayEach:
		return acked && s.fits(s.Queue, held)
	default:
		return true
	}
}

// exists reports whether a queue is there, or can be made.
func (s *operationStep) exists(name destination.Name) bool {
	switch {
	case s.m.queues.peek(name) != nil:
	case name.IsSubscription() || s.m.ephemerals.check(destination.Destination{Name: name}) != nil:
		s.stop = refusal.NotFound
	case !s.m.queues.makeRoom(1):
		s.stop = refusal.TooLarge
	}
	return s.stop == ""
}

func (s *operationStep) fits(to destination.Name, held *queue.Held) bool {
	m, size := s.m, held.Ref.Size
	m.claims = append(m.claims[:0], account.Claim{MeterID: account.QueueID(to), Amount: size})
	if held.Key != "" && (host{m}).PolicyOf(to).KeyLimit > 0 {
		m.claims = append(m.claims, account.Claim{MeterID: account.KeyID(to, string(held.Key)), Amount: size})
	}
	if held.State == queue.Acked {
		m.claims = append(m.claims, account.Claim{MeterID: account.UsageID(held.Ref.Is(queue.NonPersistent)), Amount: size})
	}
	shortage, short := m.accounts.Meters.Shortage(m.claims, nil, m.env.Now, 0)
	if short {
		s.stop, s.Limit = m.accounts.Meters.Refusal(shortage).Code, shortage.Kind
	}
	return !short
}

func (s *operationStep) dispose(held *queue.Held) {
	env, ref, renewed := s.m.env, &held.Ref, held.Ref.Renewed()
	if s.Count(held.State); !ref.Expires.DueBy(env.Now) || s.Verb == MoveEach {
		renewed.Expires = ref.Expires
	}
	if s.Verb != MoveEach {
		renewed.Due = env.Now
	}
	switch s.Verb {
	case PurgeEach:
		s.m.messages.noteMessagePurged(ref)
		s.m.messages.free(*ref, 1)
		s.m.root.erased = s.m.root.Index
	case RedriveEach:
		env.Move(ref.Origin(), held.Key, renewed, sat.Time{})
	case MoveEach:
		if ref.IsDead() && s.To.IsDeadLetter() {
			renewed.Note = ref.Note // it is set aside, and can still be redriven
		}
		env.Move(s.To, held.Key, renewed, held.Due)
	case ReplayEach:
		renewed.Replays = ref.Replays%math.MaxUint8 + 1 // it is not Redelivered, for which a JMS client may reject it unseen
		env.Move(s.Queue, held.Key, renewed, sat.Time{})
	}
}

package fsm

import (
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// An operation acts on the messages of one queue that a filter chooses. Apply never reads a filter, as that would take
// the messages' contents. The leader's node does, and logs the positions of those that match, a batch at a time.
// What it has acted on has left the queue, so the next leader simply starts its search afresh.

const (
	// MaxTargets bounds the messages of one AdvanceOperation.
	MaxTargets = 1024
	// maxRunning bounds the operations under way, and maxOperations those that are remembered too, for operationLife.
	maxRunning    = 16
	maxOperations = 1024
	operationLife = time.Hour
)

// OperationVerb is what an operation does to each message.
type OperationVerb uint8

// The verbs.
const (
	PurgeEach OperationVerb = iota
	RedriveEach
	MoveEach
	ReplayEach
)

func (v OperationVerb) String() string { return [...]string{"purge", "redrive", "move", "replay"}[v] }

// StartOperation begins one. If the same has begun under its name already it does nothing, so it is safe to repeat.
type StartOperation struct {
	Name   string
	User   string
	Queue  destination.Name
	Verb   OperationVerb
	Filter Filter
	// To is the queue that a move is to.
	To destination.Name
}

func (*StartOperation) kind() kind { return kindStartOperation }

// Code lists the logged fields.
func (s *StartOperation) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.String(c, &s.Name)
	codec.String(c, &s.User)
	codec.String(c, &s.Queue)
	codec.Enum(c, &s.Verb, ReplayEach)
	s.Filter.Code(c)
	codec.String(c, &s.To)
}

func (s *StartOperation) apply(m *Machine, from Address) {
	outcome := Outcome{Duplicate: m.operations.table.Peek(s.Name) != nil}
	outcome.Refusal = m.operations.start(s)
	m.effects.answer(Answer{To: from, Outcome: outcome})
}

// Passed counts the messages that a filter chose and that were left where they are.
type Passed struct {
	// Held is those that consumers hold, Expired those that were not asked for, and Direct those that have
	// no origin to be redriven to.
	Held, Expired, Direct int64
}

// Code lists the stored fields.
func (p *Passed) Code(c *codec.Coder) {
	codec.Int(c, &p.Held)
	codec.Int(c, &p.Expired)
	codec.Int(c, &p.Direct)
}

// Operation is one that is under way or has lately ended.
type Operation struct {
	StartOperation
	// Number is its own for good, where its name may be used again.
	Number         uint64
	Started, Ended sat.Time
	// Later messages are not its business: those with ids above LastID, and those moved here since it got its Number.
	LastID uint64
	// Total is how many the queue had then, and Examined how far the search has come.
	Total, Examined int64
	// Done counts the messages acted on. Forgotten counts instead the acked ones that a purge took unasked.
	Done, Forgotten int64
	Passed          Passed
	// Stopped is why it ended early, and Limit what had no room.
	Stopped refusal.Code
	Limit   account.MeterKind
	expiry  account.Expiry
	// record is its own in the audit trail.
	record uint64
}

// Code lists the stored fields.
func (o *Operation) Code(c *codec.Coder) {
	o.StartOperation.Code(c)
	o.Started.Code(c)
	o.Ended.Code(c)
	for _, n := range [...]*uint64{&o.Number, &o.LastID, &o.record} {
		codec.Int(c, n)
	}
	for _, n := range [...]*int64{&o.Total, &o.Examined, &o.Done, &o.Forgotten} {
		codec.Int(c, n)
	}
	o.Passed.Code(c)
	codec.String(c, &o.Stopped)
	codec.Int(c, &o.Limit)
	o.expiry.Code(c)
}

// Running reports whether it has yet to end.
func (o *Operation) Running() bool { return o.Ended.IsZero() }

// weighOperation counts its chore too.
func weighOperation(keyBytes int, o *Operation) int {
	f := &o.Filter
	return 6*queue.RecordWeight + 3*keyBytes + len(o.User) + len(o.Queue) + len(o.To) + len(f.ID) + len(f.Key) + len(f.Where) + len(f.State) + len(f.Origin)
}

// Shift is a message that has a new position in a queue with an operation under way.
type Shift struct {
	Queue destination.Name
	queue.Held
}

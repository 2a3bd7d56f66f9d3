package replica

import (
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
)

// keptScratch is the largest encoding buffer that is kept for the next command.
const keptScratch = 64 << 10

// A Proposal is told its answer exactly once, under the replica's lock.
type Proposal interface{ Answered(*fsm.Answer) }

// OnAnswer is a function as a Proposal.
type OnAnswer func(*fsm.Answer)

// Answered calls f.
func (f OnAnswer) Answered(a *fsm.Answer) { f(a) }

// Proposals is the commands that this node has sent to the log and not yet seen applied.
type Proposals struct {
	replica    *Replica
	owner      atomic.Uint64
	lastTicket uint64
	pending    map[uint64]Proposal
	coder      codec.Coder
	scratch    []byte
	pacing

	roundTrip time.Duration
	// timed is the one ticket at a time whose round trip is being measured, since timedAt.
	timed   uint64
	timedAt int64
}

// Owner is this node's incarnation, or 0 while it has none. It needs no lock.
func (ps *Proposals) Owner() uint64 { return ps.owner.Load() }

// NewNumber returns a name for a consumer or a session in the log.
func (ps *Proposals) NewNumber() uint64 {
	ps.lastTicket++
	return ps.lastTicket
}

// Open counts those that await their answer.
func (ps *Proposals) Open() int { return len(ps.pending) }

// Awaits reports whether a ticket has yet to be answered.
func (ps *Proposals) Awaits(ticket uint64) bool { return ps.pending[ticket] != nil }

// RoundTrip is a moving average of the time from proposing a command to applying it.
func (ps *Proposals) RoundTrip() time.Duration { return ps.roundTrip }

// Propose sends a command to the log and returns its ticket. A nil p wants no answer. A node with
// no incarnation drops the command.
func (ps *Proposals) Propose(command fsm.Command, p Proposal) (ticket uint64) {
	r := ps.replica
	if ps.Owner() == 0 {
		return 0
	}
	if p != nil {
		ticket = ps.NewNumber()
		ps.pending[ticket] = p
		if _, mayWait := command.(*fsm.Acquire); ps.timed == 0 && !mayWait {
			ps.timed, ps.timedAt = ticket, r.now
		}
	}
	var needs codec.Level
	if ps.scratch, needs = fsm.AppendCommand(&ps.coder, ps.scratch[:0], ticket, command); needs > r.State().Level() {
		go ps.refuseTooNew(ticket)
	} else {
		r.group.Propose(ps.scratch)
	}
	if cap(ps.scratch) > keptScratch {
		ps.scratch, ps.coder = nil, codec.Coder{}
	}
	return ticket
}

// refuseTooNew answers a command that some member might be unable to read.
func (ps *Proposals) refuseTooNew(ticket uint64) {
	ps.replica.Lock()
	defer ps.replica.Unlock()
	ps.refuse(ticket, refusal.New(refusal.BadRequest, "the request uses something that an older node of this cluster does not know; "+
		"upgrade or remove those that `sluice cluster status` shows with an older version"))
}

func (ps *Proposals) answer(answers []fsm.Answer) {
	owner := ps.Owner()
	for i := range answers {
		if answers[i].To.Owner == owner {
			ps.answered(&answers[i])
		}
	}
}

func (ps *Proposals) answered(a *fsm.Answer) {
	if a.To.Ticket == ps.timed {
		ps.roundTrip += (time.Duration(ps.replica.now-ps.timedAt) - ps.roundTrip) / 8
		ps.timed = 0
	}
	if p := ps.pending[a.To.Ticket]; p != nil {
		delete(ps.pending, a.To.Ticket)
		p.Answered(a)
	}
}

func (ps *Proposals) refuse(ticket uint64, refused *refusal.Error) {
	if ps.Awaits(ticket) {
		ps.answered(&fsm.Answer{To: fsm.Address{Ticket: ticket}, Outcome: fsm.Outcome{Refusal: refused}})
	}
}

func (ps *Proposals) abandon() {
	ps.backlog = nil
	unknown := refusal.New(refusal.OutcomeUnknown, "this node lost touch with the cluster before the request was decided; "+
		"check whether it took effect before you repeat it")
	for ticket := range ps.pending {
		ps.refuse(ticket, unknown)
	}
}

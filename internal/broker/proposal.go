package broker

import (
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// maxPending bounds the unanswered requests that hold no memory budget of their own.
	// Beyond it new work is shed; acks and releases always pass.
	maxPending = 1 << 17
	// keptScratch is the largest encoding buffer that is kept for the next command.
	keptScratch = 64 << 10
	// electionGrace is how long without a leader new work is still taken, to wait out an election.
	electionGrace = 2 * time.Second
	// leaderlessLimit is how long without a leader the sessions last.
	leaderlessLimit = 5 * time.Second
)

// proposals is the commands that this node has sent to the log and not yet seen applied.
type proposals struct {
	// owner is this node's incarnation, or 0 while it has none.
	owner      uint64
	lastTicket uint64
	pending    map[uint64]proposal
	coder      codec.Coder
	scratch    []byte

	// now is log time as of the latest entry, call or watch; reading it anew for every
	// message would cost more than the precision is worth.
	now int64
	// roundTrip is a moving average of the time from proposing a command to applying it.
	roundTrip time.Duration
	// timed is the one ticket at a time whose round trip is being measured, since timedAt.
	timed   uint64
	timedAt int64
}

// A proposal is told its answer exactly once, under the mutex.
type proposal interface{ answered(*fsm.Answer) }

type proposalFunc func(*fsm.Answer)

func (f proposalFunc) answered(a *fsm.Answer) { f(a) }

// newNumber returns a name for a consumer or a session in the log.
func (b *Broker) newNumber() uint64 {
	b.lastTicket++
	return b.lastTicket
}

// propose sends a command to the log and returns its ticket. A nil p wants no answer.
func (b *Broker) propose(command fsm.Command, p proposal) (ticket uint64) {
	if b.owner == 0 {
		return 0
	}
	if p != nil {
		b.lastTicket++
		ticket = b.lastTicket
		b.pending[ticket] = p
		if _, waitsInLine := command.(*fsm.Acquire); b.timed == 0 && !waitsInLine {
			b.timed, b.timedAt = ticket, b.now
		}
	}
	b.scratch = fsm.AppendCommand(&b.coder, b.scratch[:0], ticket, command)
	b.node.Propose(b.scratch)
	if cap(b.scratch) > keptScratch {
		b.scratch, b.coder = nil, codec.Coder{}
	}
	return ticket
}

func (b *Broker) answered(a *fsm.Answer) {
	if a.To.Ticket == b.timed {
		b.roundTrip += (time.Duration(b.now-b.timedAt) - b.roundTrip) / 8
		b.timed = 0
	}
	if p := b.pending[a.To.Ticket]; p != nil {
		delete(b.pending, a.To.Ticket)
		p.answered(a)
	}
}

func (b *Broker) abandonProposals() {
	unknown := refusal.New(refusal.OutcomeUnknown, "this node lost touch with the cluster before the request was decided; "+
		"check whether it took effect before you repeat it")
	for ticket := range b.pending {
		b.answered(&fsm.Answer{To: fsm.Address{Ticket: ticket}, Outcome: fsm.Outcome{Refusal: unknown}})
	}
}

// unready says why the node cannot take new work, if it cannot. An election that has lasted
// less than grace does not count: what is proposed meanwhile goes to its winner.
func (b *Broker) unready(grace time.Duration) *refusal.Error {
	if b.draining {
		return refusal.NotNow("this node is stopping; connect to another")
	}
	if unfit := b.node.Unfit(); unfit != nil {
		return refusal.NotNow(unfit.Error())
	}
	err := b.node.Ready()
	if leader, since := b.node.Leader(); b.owner != 0 && (err == nil || leader == "" && since < grace) {
		if b.awaitingUsers {
			return errAwaitingUsers
		}
		return nil
	}
	if err == nil {
		return refusal.NotNow("this node is still joining the cluster; retry shortly")
	}
	return refusal.NotNow(err.Error() + "; retry shortly, and check that a majority of the nodes are running")
}

func overloaded(message string) *refusal.Error {
	return &refusal.Error{Code: refusal.Overloaded, Message: message, Limit: "memory", RetryAfter: 50 * time.Millisecond}
}

// shedding refuses new work on a node that already awaits more answers than it should.
func (b *Broker) shedding() *refusal.Error {
	if len(b.pending) < maxPending {
		return nil
	}
	return overloaded("this node has too many requests in flight; retry shortly, or spread the load over the nodes")
}

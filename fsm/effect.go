package fsm

import (
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// Effects is what one entry leaves for the nodes to do. Every replica computes all of it,
// and each node acts on the part that is for its own clients.
type Effects struct {
	Answers    []Answer
	Deliveries []Delivery
	Stops      []Stop
	// Charges lists the grants of quotas that count per key or per user.
	Charges []account.CounterID
	// Arrivals and Prompts are for the nodes of selective consumers.
	Arrivals []Arrival
	Prompts  []Prompt
	// Shifts are for whoever runs the operations. OperationsChanged says that one has begun or ended.
	Shifts            []Shift
	OperationsChanged bool
	// Created names the new queues, other than subscriptions.
	Created     []destination.Name
	Temporaries []EphemeralChange
	// Evictions lists the sessions whose client id another has taken over.
	Evictions                   []SessionID
	UsersChanged, PolicyChanged bool
	Work                        Work
	// Rescheduled has the numbers of the scheduler's jobs that a Fire has made due again, or has started.
	Rescheduled []uint64
	// Incidents has those of the kinds that are witnessed.
	Incidents []Incident
	witnessed IncidentKind
}

// Answer is the result of a command.
type Answer struct {
	To Address
	Outcome
	// Blocked says that a publish has no outcome yet. It found no room and may block, an earlier one
	// of its producer did, the entry was full, or the routes have changed; its node is to propose it again.
	Blocked bool
	// Grant answers Acquire.
	Grant *account.Grant
	// Seen and Moved count the messages that Manage or AdvanceOperation looked at and acted on. After a purge,
	// Forgotten counts the acked ones that went too, and Held those that consumers kept.
	Seen, Moved, Forgotten, Held int64
	// Differences answers ChangePolicy.
	Differences []policy.Difference
	// Branch is the state of the XA branch that a command was about.
	Branch BranchState
}

// Delivery is a new lease.
type Delivery struct {
	Consumer queue.ConsumerID
	Tag      uint64
	Key      queue.Key
	Ref      queue.Ref
}

// Stop is the end of a consumer that its node did not ask for.
type Stop struct {
	Consumer queue.ConsumerID
	Cause    *refusal.Error
}

func (e *Effects) reset() {
	*e = Effects{
		Answers: e.Answers[:0], Deliveries: e.Deliveries[:0], Stops: e.Stops[:0], Charges: e.Charges[:0],
		Arrivals: e.Arrivals[:0], Prompts: e.Prompts[:0], witnessed: e.witnessed,
	}
}

func (e *Effects) answer(answer Answer) {
	if answer.To.Ticket != 0 {
		e.Answers = append(e.Answers, answer)
	}
}

// reply answers with nothing but a refusal, or its absence.
func (e *Effects) reply(to Address, refused *refusal.Error) {
	e.answer(Answer{To: to, Outcome: Outcome{Refusal: refused}})
}

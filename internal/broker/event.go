package broker

import (
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Event is something that a session has to tell its client.
type Event interface{ event() }

// Reply is the one answer to a request.
type Reply struct {
	Request Request
	// Err is nil if the request took effect on a majority.
	Err *refusal.Error
	// ID is a published message's id; a transaction's messages count up from it.
	ID uint64
	// Duplicate says that the dedup id was known: ID is the earlier message's.
	Duplicate bool
	// Window, in the reply to a publish or a transaction, is its producer's window from now.
	Window int
	// Split says that a Mixed publish was turned back, like one that is shed. The code is quota_exceeded if its key is
	// blocked, and overloaded if it only came after such a one. KeyHeader is its destination's key_header.
	Split     bool
	KeyHeader string
	// Prefetch, in the reply to Consume, is the ceiling in force.
	Prefetch int
	// Grant, in the reply to Acquire, describes the tightest quota, also after a refusal.
	Grant account.Grant
	// Branch is the state of an XA branch. Reclaimed says that its rollback has left its acked messages with their consumers.
	Branch    fsm.BranchState
	Reclaimed bool
}

// Blocked says that a publish, and its producer's later ones, wait for room. It comes
// again if the cause changes. The Reply follows when the wait ends.
type Blocked struct {
	Request Request
	Cause   *refusal.Error
}

// Delivery is a message leased to a consumer. Its slices must not be altered.
type Delivery struct {
	Consumer ConsumerID
	// Tag counts the consumer's deliveries, upwards and perhaps with gaps.
	Tag uint64
	// Queue is the queue or subscription that it was read from.
	Queue destination.Name
	// Retried says that it comes again under a policy that sets retries, after this Backoff.
	Retried bool
	Backoff time.Duration
	message.Delivery
}

// Recall asks a paced consumer to settle all its unstarted deliveries as Released,
// because another consumer is idle.
type Recall struct{ Consumer ConsumerID }

// Stopped says that the node ended a consumer, as when its queue is deleted.
type Stopped struct {
	Consumer ConsumerID
	Cause    *refusal.Error
}

// Temporary says that a temporary queue or topic exists, or that it is gone.
type Temporary struct {
	destination.Destination
	Gone bool
}

// Draining says that the node is about to stop. The client should finish what it has
// started and move to another node. No more deliveries follow.
type Draining struct{}

func (*Reply) event()     {}
func (*Blocked) event()   {}
func (*Delivery) event()  {}
func (*Recall) event()    {}
func (*Stopped) event()   {}
func (*Draining) event()  {}
func (*Temporary) event() {}

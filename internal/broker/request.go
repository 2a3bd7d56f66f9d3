package broker

import (
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/queue"
)

// Request is a transport's own number for something it asks of a session. The Reply
// carries it back. Request 0 asks for no reply unless there is a refusal.
type Request uint64

// WhenFull is a producer's own choice for a limit or a quota that has no room.
type WhenFull uint8

// The choices. ByPolicy leaves it to the queue.
const (
	ByPolicy WhenFull = iota
	Block
	Fail
)

// Patience says whether to wait for room, and for how long.
type Patience struct {
	WhenFull WhenFull
	// FullTimeout ends blocking with a refusal; 0 leaves it to the queue.
	FullTimeout time.Duration
}

// Sequence places a publish or a transaction in its producer's stream, so that it keeps
// its order and is stored once however often it is sent.
type Sequence struct {
	// Producer is unique for its user, at most 128 bytes. A client keeps one for each
	// destination, because a blocked publish holds up all later ones of its producer.
	// If empty, the publish is a one-off that is never resent and never blocks.
	Producer string
	// Seq starts at 1 and grows; gaps are allowed.
	Seq uint64
	// Unordered lets a number come after a higher one, as when threads share a producer. Publishes then keep the
	// order in which they come.
	Unordered bool
	// Seen says that the client needs no more answers for this number or any lower.
	Seen uint64
	// Resent says that it was sent on an earlier connection and got no answer.
	Resent bool
	// Age is the time since it was first sent.
	Age time.Duration
}

// Publish is one message for one destination.
//
// A Reply with the code overloaded means that the node had no memory to hold it. The
// producer's later publishes get the same answer until this Seq is sent again or Seen
// passes it, so sending again from there keeps the order.
type Publish struct {
	Sequence
	// Message gives its Body to the broker.
	message.Message
	Patience
	// Mixed says that the producer has several keys, and can move one to another producer. Where a quota would
	// block just this key, the publish is then turned back with Reply.Split.
	Mixed bool
}

// Transaction is publishes and acks that take effect together or not at all.
type Transaction struct {
	Sequence
	Messages []message.Message
	Acks     []Ack
	Patience
	// These are as for fsm.Publish.
	Branch  fsm.Branch
	Prepare bool
}

// Ack names one delivery in a transaction.
type Ack struct {
	Consumer ConsumerID
	Tag      uint64
}

// ConsumerID is a transport's own number for a consumer, unique within its session.
type ConsumerID uint64

// Subscription is what a consumer wants to read, and how.
type Subscription struct {
	// Source is a queue or, if Topic is set, a topic. It may be a pattern, or several of
	// either with commas between.
	Source destination.Name
	Topic  bool
	// Retroactive has a new subscription begin with the messages that its topics keep.
	Retroactive bool
	// Stems has a pattern such as a.> cover a too, if the user may read that.
	Stems bool
	// Durable names a topic subscription that outlives its consumers, who share it.
	Durable string
	// Prefetch is the most messages sent and not yet taken up. 0 means that they are sent
	// only for idle workers, and PrefetchByPolicy leaves it to the queue.
	Prefetch int
	// Paced promises Progress reports and an answer to each Recall. Without them the node
	// infers the pace from acks, and Prefetch bounds the unacked messages after any Taken.
	Paced bool
	// Idle is the first Progress.Idle.
	Idle int
	// Process names the client's process, if that has a consumer for each of its threads.
	Process string
	// Polls says that the client may look into its buffer without a word, and take an empty one for an empty queue.
	// Such a client works on one message at a time.
	Polls bool

	// Filter, if not nil, picks the messages that it wants. The others stay for other
	// consumers, or are dropped if the subscription is its own: one that is not durable, or
	// is read by an Exclusive consumer. It may be called by several goroutines at once,
	// and must call nothing of the broker.
	Filter func(*Delivery) bool
	// Selector is the part of Filter that the cluster can keep, so as not to store what it would drop.
	Selector queue.Selector
	// Selects makes Selector part of a durable subscription, as in JMS: one that had another is emptied.
	Selects bool
	// Priority has a Sticky one served before a queue's consumers of a lower one, until it holds its whole prefetch.
	Priority int8
	// Exclusive asks to be the only one served. Of a queue's such consumers, the oldest of the highest priority is.
	Exclusive bool
	// Sticky keeps each group with one consumer, until that or the group ends.
	Sticky bool
	// Browse shows the unacked and the ready messages and leases none; settling them only makes room for
	// more. A Stopped with no Cause follows the last.
	Browse bool
	// Described, if not nil, is what its protocol says of it, for advisories. The broker fills in the rest, and keeps it.
	Described *jmsmodel.Consumer
}

// PrefetchByPolicy is the prefetch of a consumer that names none.
const PrefetchByPolicy = queue.Unset

// Progress is a consumer's report on its own pace.
type Progress struct {
	// Taken is the tag of the latest delivery that was started. Deliveries are started in
	// the order of their tags, and their ack timeout runs from then.
	Taken uint64
	// Idle is how many more deliveries, after Taken, it would start at once.
	Idle int
}

// Verdict is what becomes of a delivery.
type Verdict = queue.Verdict

// The verdicts.
const (
	Done         = queue.Done         // ack
	Failed       = queue.Failed       // spends an attempt; retried after the backoff
	Hopeless     = queue.Hopeless     // dead-lettered now
	Released     = queue.Released     // back to its place at once, no attempt spent
	Postponed    = queue.Postponed    // back after Delay, no attempt spent
	KeyPostponed = queue.KeyPostponed // back to its place, and its whole key waits for Delay
	Returned     = queue.Returned     // spends an attempt, but is back in its place at once unless a policy sets retries
	Rejected     = queue.Rejected     // Failed if a policy sets retries, and else Hopeless
	Expired      = queue.Expired      // its time to live ended before it was started
)

// Settlement ends deliveries.
type Settlement struct {
	Consumer ConsumerID
	Verdict  Verdict
	// Tags and every tag up to and including UpTo are settled. Both may be empty.
	Tags []uint64
	UpTo uint64
	// Delay goes with the postponing verdicts, Reason with Failed and Hopeless.
	Delay  time.Duration
	Reason string
	// DeadLetter is where messages with no attempt left go if no policy says; "" for the usual place.
	DeadLetter destination.Name
	// Progress, if not nil, is reported in the same step.
	Progress *Progress
}

// Acquire asks for room in one or more quotas, all charged or none.
type Acquire struct {
	Quotas []string
	Key    string
	N      int64
	// Parts, if there are any, has for each of Quotas what stands in for Key and N. A quota may then be named
	// again, with another key.
	Parts []Part
	// Wait is how long to wait for room; 0 only tries.
	Wait time.Duration
	// Detached makes a permit outlive the session, until it is released or its time is up.
	Detached bool
	// Reserve makes the costs estimates, which a Release can correct.
	Reserve bool
	// Caller, if set, names the client, and Seq is its number for this request. A request that is Resent with
	// the same two is not charged again.
	Caller string
	Seq    uint64
	Resent bool
}

// Part is what an Acquire asks of one quota, and Cost what a reservation really used of one.
type (
	Part = account.Part
	Cost = account.Cost
)

// Release gives back a permit of a concurrency quota or a breaker, or settles a reservation.
type Release struct {
	Permit uint64
	// Failed tells a breaker that the call failed, and Abandoned that it was never made.
	Failed    bool
	Abandoned bool
	Costs     []Cost
}

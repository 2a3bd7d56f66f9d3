package broker

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// Recorder is told what the log does not keep: refusals for lack of room, and how long this node's
// deliveries waited and took. It is called under the replica's lock.
type Recorder interface {
	QuotaRefused(account.CounterID)
	// PublishRefused has the present time as Since.
	PublishRefused(BlockedProducer)
	// Delivered is not told of a message that has been tried before.
	Delivered(from destination.Name, waited time.Duration)
	Attempted(Attempt)
}

// Attempt is a consumer's work on a message, which has ended.
type Attempt struct {
	Queue destination.Name
	Key   queue.Key
	ID    uint64
	// It ended At a moment of log time.
	At    int64
	Took  time.Duration
	Acked bool
	// Failures is 0 unless it failed. It then counts the message's failures, and the next attempt
	// is due RetryIn from now, unless this was the Last.
	Failures int
	RetryIn  time.Duration
	Last     bool
	// Told says that this is only the end of a message whose failure has been told already.
	Told bool
}

func (c *consumer) browses() bool {
	_, browses := c.feed.(*browser)
	return browses
}

func (n *notice) recordWait() {
	if c, b := n.consumer, n.consumer.session.broker; n.ref.Untried() && !c.browses() {
		b.recorder.Delivered(c.queueOf(n.tag), time.Duration(b.replica.Now()-n.ref.WaitingSince().Nanos()))
	}
}

func (c *consumer) recordAttempts(ended []holding, verdict Verdict) {
	if verdict == Released || verdict == Expired || c.browses() {
		return
	}
	b := c.session.broker
	for i := range ended {
		h, now := &ended[i], b.replica.Now()
		a := Attempt{Queue: c.queue, Key: h.key, ID: h.id, At: now, Took: time.Duration(now - h.since), Acked: verdict == Done}
		if h.source != nil {
			a.Queue = h.source.queue
		}
		switch {
		case verdict.Keeps():
			a.Failures = int(h.failures+h.faults) + 1
		case verdict.Fails():
			policy := b.replica.State().PolicyOf(a.Queue)
			wait, again := policy.RetryIn(h.id, h.failures+1)
			a.Failures, a.RetryIn, a.Told = int(h.failures+max(h.faults, 1)), wait, h.faults > 0
			a.Last = !again || verdict == Hopeless || verdict == Rejected && !policy.SetsRetries
		}
		b.recorder.Attempted(a)
	}
}

// record is told the outcome of every publication.
func (pub *publication) record(refused *refusal.Error) {
	if b := pub.producer.session.broker; refused != nil && refused.Code.Info().Retry == refusal.WithRoom {
		b.recorder.PublishRefused(pub.blocked(refused, b.replica.Now()))
	}
}

// recordRefusedByLog counts a refusal against the claim that it names, if that is a quota's.
func recordRefusedByLog(recorder Recorder, refused *refusal.Error, claims []account.Claim) {
	if refused == nil || refused.Code.Info().Cause != refusal.Quota {
		return
	}
	if i := slices.IndexFunc(claims, func(c account.Claim) bool { return c.Kind == account.QuotaMeter && c.Name == refused.Limit }); i >= 0 {
		recorder.QuotaRefused(claims[i].CounterID)
	}
}

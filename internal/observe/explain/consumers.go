package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/sluicemq/sluice/internal/destination"
)

// The checks in this file find fault with the consumers.

const (
	// An attempt is stuck after stuckFactor times the usual, but no sooner than stuckAfter; or,
	// while no attempt has finished to compare it with, after firstStuckAfter.
	stuckFactor             = 10
	stuckAfter      Seconds = 5
	firstStuckAfter Seconds = 10

	// measurable is the shortest work that can be told from the jitter of its reports.
	measurable Seconds = 0.01
	// minCrowd is the fewest attempts at once in which taking turns can be seen.
	minCrowd = 4
)

func noConsumers(e *Evidence) *Finding {
	// Without a leader the consumers have been sent away, and are not to blame.
	if e.Ready == 0 || e.Outage != nil {
		return nil
	}
	if e.ConsumerCount > 0 {
		return unmatched(e)
	}
	f := &Finding{
		Cause:    NoConsumers,
		Evidence: fmt.Sprintf("No consumer is connected to any node, with %s.", e.backlog()),
		Advice:   "Start a consumer, and check that it names this queue.",
		Remedy:   ConsumeCommand(e.Queue),
	}
	if e.DeadLetters {
		f.Evidence += " They are dead letters."
		f.Advice = "Peek at why they failed, mend that, and send them back."
		f.Remedy = Command("queue redrive", e.Queue)
	}
	if destination.Name(e.Queue) == destination.Jobs {
		f.Evidence = fmt.Sprintf("Scheduled messages are due and have not been sent, with %s.", e.backlog())
		f.Advice = "Each one's key is its destination. Explain that, to learn why it has no room."
		f.Remedy = Command("queue peek", e.Queue, "--state", "ready")
	}
	return f
}

// unmatched finds messages that wait while every consumer has a selector and nothing to do.
func unmatched(e *Evidence) *Finding {
	choosy := filter(e.Consumers, func(c Consumer) bool { return c.Selective && c.Running == 0 })
	if len(choosy) < e.ConsumerCount || !e.backedUp() || e.halted() || e.Quota != nil || e.Breaker != nil {
		return nil
	}
	return &Finding{
		Cause:    NoConsumers,
		Evidence: fmt.Sprintf("Every consumer (%d) is idle behind a selector, with %s that none has matched.", len(choosy), e.backlog()),
		Advice:   "Compare the selectors with the messages' headers, or start a consumer for the rest.",
		Remedy:   Command("queue peek", e.Queue, "--json"),
	}
}

func unackedLimit(e *Evidence) *Finding {
	full := filter(e.Consumers, func(c Consumer) bool { return c.MaxUnacked > 0 })
	if len(full) == 0 || e.Ready == 0 {
		return nil
	}
	return &Finding{
		Cause: UnackedLimit, Limit: "max_unacked",
		Evidence: fmt.Sprintf("Consumer %s holds %s, the most that one may, and is sent no more, with %s.%s",
			full[0].Client, count(full[0].MaxUnacked, "unacked message"), e.backlog(), likewise(len(full)-1)),
		Advice: fmt.Sprintf("Have it ack sooner, start another consumer, or restart %s with a higher --max-unacked if every node has the memory.", full[0].Node),
		Remedy: ConsumeCommand(e.Queue),
	}
}

func stuckConsumer(e *Evidence) *Finding {
	limit, usually := firstStuckAfter, "and no attempt has finished to compare that with"
	var slowest Seconds
	for _, c := range e.Consumers {
		if c.EverFinished && c.Usual >= slowest {
			slowest = c.Usual
			limit, usually = max(stuckAfter, stuckFactor*slowest), "where an attempt usually takes "+max(slowest, measurable/100).String()
		}
	}
	stuck := filter(e.Consumers, func(c Consumer) bool {
		return c.stuckFor() > limit && !c.takesTurns() && !c.Crowd.takesTurns() && !c.HeldBack
	})
	if len(stuck) == 0 {
		return nil
	}
	worst := slices.MaxFunc(stuck, func(a, b Consumer) int { return cmp.Compare(a.stuckFor(), b.stuckFor()) })
	f := &Finding{
		Cause: StuckConsumer, Connection: worst.Connection, MessageID: worst.Oldest,
		Evidence: fmt.Sprintf("Consumer %s has been on one message for %s, %s. It holds %s.%s",
			worst.Client, worst.stuckFor(), usually, count(worst.Running+worst.Buffered, "message"), likewise(len(stuck)-1)),
		Advice: "Take a stack dump of that process and restart it; its messages come back at once. Give the handler a deadline, " +
			"since an ack timeout only ends the attempts that a client does not renew.",
		Remedy: setCommand(e.Queue, "--ack-timeout", fmt.Sprintf("%.0fs", math.Ceil(float64(3*limit)))),
	}
	if worst.Connection != "" {
		f.Advice = fmt.Sprintf("Take a stack dump of that process, and look at the message with `%s`. Closing the connection gives back "+
			"all that it holds, with no attempt spent. Then give the handler a deadline.", showMessage(e.Queue, worst.Oldest))
		f.Remedy = Command("connection close", worst.Connection)
	}
	if worst.listens() {
		f.blameListener(e.Queue, worst)
	}
	return f
}

// stuckFor is how long it has been on its oldest message. One that does not say what it has started,
// and goes on acking, may only have a long buffer: unless the others pass through that much faster.
func (c Consumer) stuckFor() Seconds {
	switch {
	case c.Paced || c.Finished == 0:
		return c.RunningFor
	case c.HeldFor > stuckFactor*c.Work:
		return c.HeldFor
	}
	return 0
}

func prefetchHoarding(e *Evidence) *Finding {
	hoarders := filter(e.Consumers, func(c Consumer) bool {
		// The buffer of one that fails, or that waits for a lock, is not the cause.
		return c.Buffered > 1 && c.BufferedFor >= noticeable && (c.Paced || c.Failures == 0) && !c.Crowd.takesTurns()
	})
	if len(hoarders) == 0 || e.Ready > 0 || e.Exclusive {
		return nil
	}
	worst := slices.MaxFunc(hoarders, func(a, b Consumer) int { return cmp.Compare(a.Buffered, b.Buffered) })
	_, idle := e.workers()
	if idle -= worst.idle(); idle == 0 {
		return nil
	}
	return &Finding{
		Cause: PrefetchHoarding,
		Evidence: fmt.Sprintf("Consumer %s has had %s in its buffer for up to %s, under a prefetch of %d, with nothing left for %s elsewhere.%s",
			worst.Client, count(worst.Buffered, "unstarted message"), worst.BufferedFor, worst.Prefetch, count(idle, "idle worker"), likewise(len(hoarders)-1)),
		Advice: "Lower the prefetch and reconnect that consumer. If it names a prefetch itself, lower it there.",
		Remedy: setCommand(e.Queue, "--prefetch", strconv.Itoa(max(worst.Workers, 1))),
	}
}

// takesTurns reports whether its attempts wait for each other. Evenly spaced finishes do not
// show that, as parallel workers drift into those too. What does is that an attempt lasts one
// turn for each that is running, and about equally long each time.
func (c Consumer) takesTurns() bool {
	if !c.Paced || c.Running < minCrowd || c.Finished < minCrowd || c.Work < measurable || c.Serial <= 0 {
		return false
	}
	turns, crowd := float64(c.Work/c.Serial), float64(c.Running)
	return turns > max(crowd/4, 2.5) && turns < 2.5*crowd && c.Spread < 0.75*c.Work
}

func serializedHandler(e *Evidence) *Finding {
	serialized := filter(e.Consumers, Consumer.takesTurns)
	if len(serialized) == 0 || e.Oldest < noticeable {
		return serializedListeners(e)
	}
	worst := slices.MaxFunc(serialized, func(a, b Consumer) int { return cmp.Compare(a.Running, b.Running) })
	return &Finding{
		Cause: SerializedHandler,
		Evidence: fmt.Sprintf("Consumer %s runs %d handlers at once, but they finish one at a time: %s, as one worker would. "+
			"An attempt takes %s alone and %s in that crowd.%s",
			worst.Client, worst.Running, Rate(worst.PerSecond()), worst.Serial, worst.Work, likewise(len(serialized)-1)),
		Advice: "More concurrency will not help. Look for a lock, or a pool of one connection, that the handlers share. " +
			"Until that is gone, run more processes with one worker each.",
		Remedy: ConsumeCommand(e.Queue, "--concurrency", "1"),
	}
}

func filter(consumers []Consumer, keep func(Consumer) bool) []Consumer {
	return slices.DeleteFunc(slices.Clone(consumers), func(c Consumer) bool { return !keep(c) })
}

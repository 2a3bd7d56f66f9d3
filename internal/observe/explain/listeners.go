package explain

import (
	"cmp"
	"fmt"
	"slices"
)

// This file is for JMS and STOMP clients. They have a consumer for each thread, do not say when they start a
// message, and have no ack timeout.

const (
	// minFinishes is the fewest in which a rhythm can be seen.
	minFinishes = 20
	// Of independent finishes about a quarter are bunched. Those that come through one lock hardly ever are.
	maxBunched = 0.1

	listConnections = "sluice connection list"
)

func (c Consumer) listens() bool { return c.Protocol == "openwire" || c.Protocol == "stomp" }

func (e *Evidence) onlyListeners() bool {
	return len(e.Consumers) > 0 && len(filter(e.Consumers, Consumer.listens)) == len(e.Consumers)
}

// takesTurns reports whether its threads wait for each other. Then they finish in a steady rhythm. So do parallel
// threads whose work always takes equally long, but none of those ever finishes before a whole round is over.
func (c *Crowd) takesTurns() bool {
	if c == nil || c.Busy < minCrowd || c.Finishes < minFinishes || c.Gap < measurable/5 || c.Silence > max(stuckFactor*c.Gap, noticeable) {
		return false
	}
	steady := float64(c.Bunched) < maxBunched*float64(c.Finishes)
	wave := c.Work > 2*Seconds(c.Busy)*c.Gap // the rhythm is only that of their starts, and a long silence follows
	return steady && !wave && c.Early > int64(c.Busy/10)
}

func serializedListeners(e *Evidence) *Finding {
	serialized := filter(e.Consumers, func(c Consumer) bool { return c.Crowd.takesTurns() })
	if len(serialized) == 0 || e.Oldest < noticeable || e.Quota != nil { // a quota has a rhythm of its own
		return nil
	}
	worst := slices.MaxFunc(serialized, func(a, b Consumer) int { return cmp.Compare(a.Crowd.Busy, b.Crowd.Busy) })
	crowd := worst.Crowd
	return &Finding{
		Cause: SerializedHandler, Connection: worst.Connection,
		Evidence: fmt.Sprintf("The process of %s has %d listeners with a message each, but they finish one at a time, every %s: %s, as one listener would.",
			worst.Client, crowd.Busy, crowd.Gap, Rate(1/float64(crowd.Gap))),
		Advice: "More concurrency will not help. Look for a `synchronized` listener, another lock, or a pool of one connection, that the " +
			"listeners share: a thread dump of that process, as by `jstack`, shows them waiting for it. Until that is gone, run more processes.",
		Remedy: listConnections,
	}
}

// blameListener rewords the finding of a stuck consumer. One that acks on receipt is stuck on a message that is gone.
func (f *Finding) blameListener(queue string, c Consumer) {
	f.Advice = fmt.Sprintf("Take a thread dump of that process, and look at the message with `%s`; a listener that acks on receipt is "+
		"still on the one before. Closing the connection gives back what all its listeners hold, with no attempt spent. "+
		"Then give the listener a deadline of its own, as ack_timeout does not apply to it.", showMessage(queue, c.Oldest))
	if c.Connection == "" {
		f.Remedy = listConnections
	}
}

func (e *Evidence) heldBack() int {
	return len(filter(e.Consumers, func(c Consumer) bool { return c.HeldBack }))
}

func (e *Evidence) heldBackWords() string {
	if e.heldBack() == 0 {
		return ""
	}
	return fmt.Sprintf(" It holds back %s after a rollback.", count(e.heldBack(), "listener"))
}

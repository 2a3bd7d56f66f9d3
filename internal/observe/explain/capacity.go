package explain

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
)

// The check in this file weighs what sound consumers can finish against what comes in.

const (
	// Consumers are too few if a new message would wait longer than longWait, and the backlog
	// will outlast longDrain. Enough of them would clear it within catchUp.
	longWait  Seconds = 5
	longDrain Seconds = 30
	catchUp   Seconds = 30
)

// capacity is how many attempts it can finish in a second. Its rate says less if it was idle
// for part of the window.
func (c Consumer) capacity() float64 {
	if work := cmp.Or(c.Work, c.Usual); work >= measurable && (c.Paced && !c.takesTurns() || c.Finished == 0) {
		return float64(c.Workers) / float64(work)
	}
	return c.PerSecond()
}

// capacity counts the consumers of which nothing is known as average ones.
func (e *Evidence) capacity() float64 {
	var sum, known float64
	for _, c := range e.Consumers {
		if c.EverFinished {
			sum, known = sum+c.capacity(), known+1
		}
	}
	return ratio(sum, known) * float64(e.served())
}

// served counts the consumers that may be given messages.
func (e *Evidence) served() int {
	if e.Exclusive {
		return 1
	}
	return e.ConsumerCount
}

// overloaded reports whether the consumers, working flat out, would still leave messages waiting.
func (e *Evidence) overloaded() bool {
	capacity, ready := e.capacity(), float64(e.Ready)
	spare := capacity - e.Recent.PerSecond(e.Recent.Published)
	return capacity > 0 && ready > capacity*float64(longWait) && ready > spare*float64(longDrain)
}

func tooFewConsumers(e *Evidence) *Finding {
	if e.halted() || !e.backedUp() || !e.overloaded() || e.starvedByOrder() {
		return nil
	}
	// Where one of these applies, the pace says nothing of what sound consumers would do.
	if e.Quota != nil || e.Breaker != nil || cmp.Or(fanningOut(e), failingHandlers(e), unackedLimit(e), stuckConsumer(e), serializedHandler(e), unmatched(e)) != nil {
		return nil
	}
	in, capacity := e.Recent.PerSecond(e.Recent.Published), e.capacity()
	growth := (in + float64(e.Ready)/float64(catchUp)) / capacity
	needed := max(int(math.Ceil(growth*float64(e.served()))), e.served()+1)
	workers, _ := e.workers()
	more := max(int(math.Ceil((growth-1)*float64(workers))), 1)
	f := &Finding{
		Cause: TooFewConsumers, ConsumersNeeded: needed,
		Evidence: fmt.Sprintf("%s with %s can finish %s, while %s come in, with %s.",
			count(e.ConsumerCount, "consumer"), count(workers, "worker"), Rate(capacity), Rate(in), e.backlog()),
		Advice: fmt.Sprintf("%s such consumers would keep up and clear the backlog within %s; so would %s.",
			Number(needed), catchUp, count(more, "more worker")),
		Remedy: ConsumeCommand(e.Queue, "--concurrency", strconv.Itoa(more)),
	}
	if e.onlyListeners() {
		f.Advice += " Raise the concurrency of the application's listeners, or start more instances of it."
		f.Remedy = listConnections
	}
	if e.Exclusive {
		f.Advice = "One consumer is exclusive, so the others get nothing. Make that one faster, or let it share the queue. " + f.Advice
	}
	return f
}

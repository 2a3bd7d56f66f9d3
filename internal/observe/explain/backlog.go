package explain

import (
	"cmp"
	"fmt"
)

// The check in this file comes last. It reports a backlog for which no other has found a cause.

// unstarted counts the messages that wait for a worker, in the queue or in a consumer's buffer. Those of
// a consumer whose node did not answer are among them.
func (e *Evidence) unstarted() int64 {
	running := 0
	for _, c := range e.Consumers {
		running += c.Running
	}
	return e.Ready + max(e.Unacked-int64(running), 0)
}

// lingers reports whether unstarted messages have waited for a noticeable time.
func (e *Evidence) lingers() bool {
	flow := e.Recent
	// The survey of a very wide queue may miss the oldest, but more cannot have come lately than did.
	outlasted := flow.Period >= noticeable && e.Ready > flow.Published+flow.Failed+flow.PutBack-min(flow.DelayedGrowth, 0)
	if e.Ready > 0 && (max(e.OldestReady, e.OldestArriving) >= noticeable || outlasted) {
		return true
	}
	if e.unstarted() == e.Ready {
		return false
	}
	return len(e.Consumers) < e.ConsumerCount && e.Oldest >= noticeable ||
		len(filter(e.Consumers, func(c Consumer) bool { return c.Buffered > 0 && c.BufferedFor >= noticeable })) > 0
}

func unexplained(e *Evidence) *Finding {
	flow, waiting := e.Recent, e.unstarted()
	growth := flow.PerSecond(flow.Growth - flow.DelayedGrowth)
	if !e.lingers() || float64(waiting) <= -growth*float64(longDrain) {
		return postponed(e)
	}
	f := &Finding{Cause: BacklogStanding, Advice: "See what holds the oldest message back.", MessageID: cmp.Or(e.OldestReadyID, e.OldestUnackedID)}
	f.Remedy = showMessage(e.Queue, f.MessageID)
	course := "is not shrinking"
	switch {
	case growth > 0:
		f.Cause, course = BacklogGrowing, "grows by "+Rate(growth)
	case growth < 0:
		course = "shrinks by only " + Rate(-growth)
	}
	f.Evidence = fmt.Sprintf("A backlog of %s, the oldest %s old, %s: %s come in and %s are acked.",
		count(waiting, "message"), e.Oldest, course, Rate(flow.PerSecond(flow.Published)), Rate(flow.PerSecond(flow.Acked)))
	switch workers, idle := e.workers(); {
	case len(e.Consumers) < e.ConsumerCount:
		f.Evidence += fmt.Sprintf(" Nothing is known of %s, as a node did not answer or has too many.", count(e.ConsumerCount-len(e.Consumers), "consumer"))
	case workers == 0:
		f.Evidence += " No consumer is asking for messages."
		f.Advice = "Check that the consumers call receive, and that a JMS connection has been started."
		f.Remedy, f.MessageID = listConnections, 0
	case idle > 0 && len(e.Keys) > 0 && e.Keys[0].PutOff > 0:
		f.blameWait(e.Queue, e.Keys[0])
	case flow.PutBack > flow.Acked:
		f.Evidence += fmt.Sprintf(" Consumers have postponed or released %s.", count(flow.PutBack, "delivery"))
	case idle > 0:
		f.Evidence += fmt.Sprintf(" Yet %d of %s are idle.", idle, count(workers, "worker"))
		f.Advice += " It may match no selector, wait for its key or its group's consumer, or be tried alone after a consumer died."
	case !e.Exclusive && e.Ready > 0:
		f.Evidence += fmt.Sprintf(" Every worker (%d) is busy.", workers)
		f.Advice = "Add a consumer, unless the wait is acceptable."
		if f.Remedy, f.MessageID = ConsumeCommand(e.Queue), 0; e.onlyListeners() {
			f.Remedy = listConnections
		}
	}
	return f
}

func (f *Finding) blameWait(queue string, key Key) {
	why := "as a handler put it off"
	if key.PutOffFor != 0 {
		why = fmt.Sprintf("for the next attempt of message %d, which no other may pass", key.PutOffFor)
	}
	f.Evidence += fmt.Sprintf(" Key %s has %s of them, and waits another %s, %s.", quote(key.Key), Number(key.Ready), key.PutOff, why)
	f.Advice = "It goes on by itself. Resuming the key ends the wait now."
	f.Key, f.MessageID, f.Remedy = key.Key, key.PutOffFor, KeyCommand("queue resume", queue, key.Key)
}

// postponed finds a backlog that hides among the delayed messages. Those that a producer delayed are none.
func postponed(e *Evidence) *Finding {
	flow := e.Recent
	again := flow.PutBack + flow.Failed
	if e.Delayed == 0 || flow.DelayedGrowth < 0 || again < minFailures || again <= flow.Acked {
		return nil
	}
	f := &Finding{
		Cause: BacklogStanding,
		Evidence: fmt.Sprintf("Consumers have put off %s in the last %s and acked %s, with %s delayed.",
			count(again, "delivery"), flow.Period, Number(flow.Acked), count(e.Delayed, "message")),
		Advice: "Find out what the handlers are waiting for.",
		Remedy: Command("queue peek", e.Queue, "--state", "delayed"),
	}
	if flow.DelayedGrowth > 0 {
		f.Cause = BacklogGrowing
	}
	return f
}

package broker

import (
	"time"

	"github.com/sluicemq/sluice/queue"
)

const (
	// bufferBytes bounds a consumer's unstarted deliveries, however few they are.
	bufferBytes = 16 << 20
	// subscriberAhead is what a paced subscriber is sent before it has shown a need for more.
	// Every node keeps a record of each, also if the subscriber has stalled.
	subscriberAhead = 256
	// nodeAhead is how far ahead a node sends to all its paced consumers together. Every node
	// keeps a record of each lease in memory, whatever the size of its message.
	nodeAhead = 16384
	// minSlack is the least that a delivery may wait in a buffer before that counts as too long.
	minSlack = 20 * time.Millisecond
	// stallAfter is how long a full consumer that reports nothing is left before it is sent more.
	stallAfter = 100 * time.Millisecond
	// steadyStallAfter replaces it for one that acks one at a time, and so is more likely busy.
	steadyStallAfter = time.Second
	// burstGap is how close together acks must come to count as one batch.
	burstGap = time.Millisecond
	// A consumer is slow if a message takes it slowSlacks times the slack. It gains too little from a buffer.
	slowSlacks = 10
	// faultStallAfter is longer than the second that a JMS client waits before it runs a message again.
	faultStallAfter = 2 * time.Second
)

// Hint is something that a transport has learnt of a consumer that is not paced.
type Hint uint8

// The hints.
const (
	// Silent takes back Vocal.
	Silent Hint = iota
	// Vocal promises a Hungry whenever the consumer has run dry, so its silence means that it is busy.
	Vocal
	// Hungry says that the consumer has just found its buffer empty.
	Hungry
	// Impatient is Hungry for one that will not wait for a trip through the log. Its buffer is kept full from then on.
	Impatient
)

// slack is how long a delivery may wait in a buffer: long enough to cover its replacement's
// way through the log.
func (c *consumer) slack() time.Duration {
	return max(minSlack, 2*c.session.broker.proposals.RoundTrip())
}

// pace works out how far ahead of a consumer to send. Prefetch is only its ceiling.
//
// It steers by feedback, as TCP does, rather than from an estimate of rates: ahead doubles
// with each round trip in which the consumer ran dry, and shrinks for each delivery that lay
// in the buffer for longer than the slack.
type pace struct {
	prefetch int
	// reach bounds the unstarted leases: the prefetch, and the standby if it may have one.
	reach int
	paced bool
	// fixed is for a subscriber or a browser, which keep no message from anybody else.
	fixed bool
	ahead int
	idle  int

	progressedAt int64
	recalled     bool

	// The rest is for a consumer that only acks.
	finishedAt int64
	// quickest is the shortest time from sending to ack: the work itself, with no waiting.
	quickest time.Duration
	// It needs at least as many as it acks in one go: burst is the latest such run.
	burst, lastBurst int
	extraBytes       int64
	// perMessage is the silence before the latest ack, for each message in it. It shows the
	// work of a consumer that acks on receipt, as Spring's do, which quickest does not.
	perMessage time.Duration
	// probes counts those since the latest ack, and unprobed is ahead before them.
	probes, unprobed int
	// faulty says that its latest word was of a failed run.
	faulty bool
	// polls is that of its subscription, and the other two come from hints.
	polls, vocal, impatient bool
}

func newPace(sub *Subscription, prefetch int, kind queue.Kind, now int64) pace {
	p := pace{prefetch: prefetch, paced: sub.Paced, polls: sub.Polls, fixed: kind == queue.Subscriber || sub.Browse, progressedAt: now}
	p.idle, p.reach = min(max(sub.Idle, 0), maxPrefetch), prefetch
	p.steer(0)
	return p
}

func (p *pace) steer(by int) {
	floor := 0
	switch {
	case p.fixed && p.paced:
		floor = subscriberAhead
	case p.fixed, p.impatient:
		floor = p.prefetch
	case !p.paced:
		floor = max(1, p.burst, p.lastBurst)
	}
	p.ahead = min(max(p.ahead+by, floor), p.reach)
}

// share keeps one of so many consumers to its part of nodeAhead. One that is not paced is left
// alone, as it may need all its prefetch before it acks.
func (p *pace) share(consumers int) {
	if p.paced && !p.fixed {
		p.ahead = min(p.ahead, nodeAhead/max(consumers, 1)+1)
	}
}

// creditFor is the credit of a consumer that has started so much and not yet settled it.
func (p *pace) creditFor(started int, startedBytes int64) queue.Credit {
	credit := queue.Credit{
		Messages: started + max(p.idle, min(p.idle+p.ahead, p.reach)),
		Bytes:    startedBytes + bufferBytes + p.extraBytes,
		Workers:  started + p.idle,
	}
	if !p.paced {
		credit.Workers = min(max(credit.Workers, started+max(1, p.lastBurst)), credit.Messages)
	}
	return credit
}

// progressed learns from n newly started deliveries, the last of which had waited so long.
func (p *pace) progressed(n int, waited time.Duration, backlogged bool, now int64, slack time.Duration) {
	if !p.paced {
		return
	}
	// A consumer this slow loses little by waiting for each message, and holds none up.
	brisk := now-p.progressedAt < int64(4*slack)
	switch {
	case p.idle > 0 && backlogged && brisk:
		p.steer(max(n, 1))
	case p.idle == 0 && waited > slack:
		p.steer(-n)
	}
	if n > 0 {
		p.progressedAt, p.recalled = now, false
	}
}

// finished learns from the acks of a consumer that says nothing else. Time from sending to
// ack beyond the quickest seen is taken to be time in its buffer.
func (p *pace) finished(ended []holding, backlogged bool, now int64, slack time.Duration) {
	if p.paced {
		return
	}
	if now-p.finishedAt > int64(burstGap) {
		p.burst, p.lastBurst = 0, p.burst
	}
	p.burst += len(ended)
	last := ended[len(ended)-1]
	took := time.Duration(now - last.sentAt)
	p.perMessage = min(took, time.Duration(now-p.finishedAt)) / time.Duration(len(ended))
	p.heard(now, false) // if it was waiting for a batch, burst now says so

	if last.alone || took < p.quickest || p.quickest == 0 {
		p.quickest = took
	}
	switch buffered := took - p.quickest; {
	case p.polls && p.perMessage > slowSlacks*slack:
		p.steer(-p.ahead)
	case buffered < slack/2 && backlogged && !p.vocal: // which says so if it wants more
		p.steer(len(ended))
	case buffered > slack+p.quickest:
		p.steer(-len(ended))
	default:
		p.steer(0)
	}
}

// heard ends a silence, and takes back what the probes have added.
func (p *pace) heard(now int64, faulty bool) {
	if p.finishedAt, p.faulty = now, faulty; p.probes > 0 {
		p.ahead, p.probes = p.unprobed, 0
	}
}

// faulted leaves room for one message beside the one that has failed, as some clients go on meanwhile.
func (p *pace) faulted(now int64) {
	if !p.paced {
		p.heard(now, true)
		p.steer(max(2-p.ahead, 0))
	}
}

// stalled reports whether a full consumer has been silent for long enough to be probed. Each probe
// waits longer than the last, since what a slow one is sent cannot be taken back.
func (p *pace) stalled(sentAt, now int64) bool {
	patience := max(stallAfter, 2*p.quickest, 2*p.perMessage)
	switch {
	case p.vocal:
		return false
	case p.faulty:
		patience = max(patience, faultStallAfter)
	case p.burst == 1 && p.lastBurst <= 1:
		patience = max(patience, steadyStallAfter)
	}
	return now-max(sentAt, p.finishedAt, p.progressedAt) >= int64(patience)*int64(p.probes+1)
}

// probe sends a consumer twice as much. It may be slow, but it may as well be waiting to ack a batch, and then
// nothing else would ever get it going. One that polls may be about to empty its buffer and give up. If it is
// alone, and so expects the whole queue, it gets its whole prefetch unless it has been seen to take time over a message.
func (p *pace) probe(alone bool, now int64) {
	if p.probes++; p.probes == 1 {
		p.unprobed = p.ahead
	}
	p.progressedAt = now
	if p.polls && alone && !p.faulty && (p.finishedAt == 0 || p.burst > 1 && p.perMessage < burstGap) {
		p.steer(p.reach)
	}
	p.steer(p.ahead)
}

func (p *pace) hinted(hint Hint, full bool, now int64) {
	switch hint {
	case Silent, Vocal:
		p.vocal = hint == Vocal
	case Hungry:
		if full {
			p.probe(false, now)
		}
	case Impatient:
		p.impatient = true
		p.steer(0)
	}
}

// recall holds until the consumer next starts or releases something, so it is asked only once.
func (p *pace) recall() { p.ahead, p.recalled = 0, true }

func (p *pace) released() { p.recalled = false }

package client

import (
	"errors"
	"time"

	"github.com/sluicemq/sluice/transport/wire"
)

const (
	// tick is how often a link with work in hand renews leases and checks on its node.
	// One with none wakes only for its heartbeat.
	tick = 100 * time.Millisecond
	// probeAfter is the silence after which a link with work in hand pings.
	probeAfter = 300 * time.Millisecond
	// suspectAfter is how long a ping may go unanswered before the client looks for another
	// node. It leaves only if one accepts while this one is still silent, so a stall that
	// holds up every node costs nothing.
	suspectAfter = time.Second
)

var (
	errSilent  = errors.New("the node does not answer")
	errDrained = errors.New("the node is stopping")
)

// pulse adds up the watch's own steps instead of reading a clock, so that a pause of this
// process is not taken for the node's silence.
type pulse struct {
	resting    bool
	quiet      time.Duration
	sincePing  time.Duration
	pinged     bool
	unanswered time.Duration
}

func (l *link) watch() error {
	step := tick
	timer := time.NewTimer(step)
	defer timer.Stop()
	for {
		select {
		case <-l.dead:
			return nil
		case <-l.wakeWatch:
			step = tick
		case <-timer.C:
			l.client.mu.Lock()
			step = l.check(step)
			l.client.mu.Unlock()
		}
		timer.Reset(step)
	}
}

// check does what is due after a step, and returns the length of the next.
func (l *link) check(step time.Duration) time.Duration {
	c := l.client
	if l.drained() {
		l.fail(errDrained)
	}
	if l.err != nil {
		return tick
	}
	if l.heard.Swap(false) {
		l.quiet, l.pinged, l.unanswered = 0, false, 0
		if c.link == l && !l.draining {
			c.endDialing()
		}
	} else if l.quiet += step; l.pinged {
		l.unanswered += step
	}
	if l.unanswered >= suspectAfter {
		if l.unanswered >= min(wire.MissedHeartbeats*l.welcome.Heartbeat, c.giveUpAfter) {
			l.fail(errSilent)
			return tick
		}
		if c.link == l {
			c.seekSuccessor(l)
		}
	}

	l.resting = len(l.waiters) == 0 && len(l.subscriptions) == 0 && l.permits == 0 && !l.draining
	if l.sincePing += step; l.sincePing >= l.welcome.Heartbeat || !l.pinged && l.quiet >= probeAfter {
		l.send(&wire.Ping{})
		l.sincePing, l.pinged = 0, true
	}
	for _, s := range l.subscriptions {
		s.renew()
		s.consumer.pool.shrink()
	}
	if l.resting {
		return max(l.welcome.Heartbeat-l.sincePing, tick)
	}
	return tick
}

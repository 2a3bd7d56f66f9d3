package broker

import (
	"fmt"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/queue"
)

// keepWatch puts a consumer that has come to hold something among those that are watched.
func (c *consumer) keepWatch() {
	if _, browses := c.feed.(*browser); !browses && !c.watched {
		c.watched = true
		c.session.broker.holders.add(c)
	}
}

// watch does what depends on time passing: ack timeouts, recalls and probes. It reports whether
// the consumer is to be watched further.
func (c *consumer) watch() bool {
	b := c.session.broker
	c.followReadmissions()
	if c.watched = c.len() > 0; !c.watched {
		return false
	}
	q, exists := b.replica.State().Queue(c.queueOf(c.oldest().tag))
	if !exists {
		return true
	}
	if timeout := q.Policy().AckTimeout; timeout > 0 {
		c.timeOut(timeout)
	}
	m, merges := c.feed.(*merge)
	if merges {
		m.passSurplus() // a quarantine may be over
		m.catchUp()
	}
	switch {
	case merges && m.yield(), !merges && c.paced && (c.interrupted(q) || c.hoards(q, c.number)):
		c.recall()
		c.returnStandby()
		c.session.send(&Recall{Consumer: c.id})
		c.updateCredit()
	case !c.paced && c.full() && c.backlogged() && len(c.readmissions) == 0 && c.stalled(c.newest().since, b.replica.Now()):
		c.probe(q.Consumers() == 1, b.replica.Now())
		c.widen()
	}
	return true
}

// widen follows a probe.
func (c *consumer) widen() {
	if c.bytes >= c.credit.Bytes {
		c.extraBytes += bufferBytes
	}
	c.updateCredit()
}

func (c *consumer) full() bool {
	return c.len() > 0 && c.newest().tag <= c.lastSent && (c.len() >= c.credit.Messages || c.bytes >= c.credit.Bytes)
}

// interrupted reports, once, that something was told to wait while deliveries lay unstarted here.
func (c *consumer) interrupted(q queue.View) bool {
	seen := c.interruptions
	c.interruptions = q.Interruptions()
	return seen != q.Interruptions() && c.takenCount+c.idle < c.len()
}

// hoards reports whether unstarted messages sit here while a worker elsewhere has none.
// Number is the consumer's in the log, for that queue.
func (c *consumer) hoards(q queue.View, number uint64) bool {
	b := c.session.broker
	if _, waiting := q.Waiting(); c.takenCount+c.idle >= c.len() || c.recalled || q.Ready() > 0 && !waiting && !q.Policy().Ordered {
		return false
	}
	first := c.nth(c.takenCount)
	return first.tag <= c.lastSent && b.replica.Now()-first.since > int64(c.slack()) &&
		q.HasIdleConsumer(queue.ConsumerID{Owner: b.proposals.Owner(), Number: number})
}

// timeOut fails what was started too long ago. No timer runs for a message in a buffer: of a
// consumer that does not say what it has started, only the oldest counts as started.
func (c *consumer) timeOut(timeout time.Duration) {
	b := c.session.broker
	started, since := c.takenCount, c.renewedAt
	if !c.paced && started == 0 && c.oldest().tag <= c.lastSent {
		started, since = 1, max(since, c.finishedAt)
	}
	var tags []uint64
	for h := range c.all() {
		if len(tags) == started || b.replica.Now()-max(h.since, since) < int64(timeout) {
			break
		}
		tags = append(tags, h.tag)
	}
	if len(tags) == 0 {
		return
	}
	ended, _ := c.removeSent(tags, 0)
	c.lapse(tags)
	c.finishedAt = b.replica.Now()
	c.credit = c.wantedCredit()
	c.tell(&fsm.Settle{Consumer: c.number, Tags: tags, Credit: c.credit, Ending: queue.Ending{
		Verdict: Failed, Took: timeout, Reason: fmt.Sprintf("not settled within the ack_timeout of %s", timeout),
	}}, ended, nil)
}

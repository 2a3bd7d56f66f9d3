package broker

import (
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/presence"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

// consumer is this node's side of a consumer: what it has been sent and has started, which
// only this node knows and which reaches the log as credit and verdicts.
type consumer struct {
	session *Session
	id      ConsumerID
	// number names it in the log.
	number uint64
	// queue is the one that it reads, unless it has a feed, which numbers deliveries up to lastTag.
	queue   destination.Name
	feed    feed
	lastTag uint64
	filter  func(*Delivery) bool
	// selector and selects are those of its Subscription.
	selector queue.Selector
	selects  bool
	// selective says that it is leased only what the node has found its filter to want. Otherwise
	// a filter means that the subscription is its own, and the node acks the rest unsent.
	selective bool
	// unconfirmed is the reply to Consume, until it is sent.
	unconfirmed *Reply

	holdings
	// standby is the last of the holdings, which prefetch does not yet allow to be sent.
	standby []notice
	pace
	work work
	// crowd is nil unless it names its process.
	crowd        *crowd
	readmissions []*readmission
	// credit is what the log was last told.
	credit    queue.Credit
	renewedAt int64
	// interruptions is its queue's count as last seen.
	interruptions uint64
	// watched says that it is among the broker's holders.
	watched bool
	// party describes it to advisories, if its session has one. Sends counts its deliveries.
	party *presence.Party
	sends int64
}

func (c *consumer) confirm(refused *refusal.Error) {
	if reply := c.unconfirmed; reply != nil {
		if c.unconfirmed, reply.Err = nil, refused; refused == nil {
			c.list()
		}
		c.session.reply(reply)
	}
}

func (c *consumer) hold(h holding, d *fsm.Delivery) {
	c.confirm(nil)
	h.id, h.key, h.failures = d.Ref.ID, d.Key, d.Ref.Failures
	c.add(h)
	c.keepWatch()
	switch delivery := (notice{consumer: c, tag: d.Tag, key: d.Key, ref: d.Ref}); {
	case c.session.broker.draining.Load():
	case c.reach > c.prefetch && (len(c.standby) > 0 || c.prefetchRoom() < 0):
		c.standby = append(c.standby, delivery)
	default:
		c.session.post(delivery)
	}
}

// sent notes that a delivery has gone to the transport.
func (c *consumer) sent(tag uint64) {
	h := c.find(tag)
	h.since, h.alone = c.session.broker.replica.Now(), c.oldest().tag == tag
	h.sentAt, c.lastSent = h.since, tag
	c.sends++
	if c.feed != nil && tag == c.lastTag {
		c.feed.refill()
	}
}

func (c *consumer) settle(request Request, st *Settlement) {
	s, b := c.session, c.session.broker
	backlogged := c.backlogged()
	if st.Progress != nil {
		n, waited := c.take(st.Progress.Taken, b.replica.Now())
		c.idle = min(max(st.Progress.Idle, 0), maxPrefetch)
		c.progressed(n, waited, backlogged && len(c.standby) == 0, b.replica.Now(), c.slack())
	}
	if st.Verdict == Released || st.Verdict == KeyPostponed {
		c.returnStandby() // it must not pass what is going back
	}
	ended, missing := c.removeSent(st.Tags, st.UpTo)
	if c.coversLapsed(st.Tags, min(st.UpTo, c.lastSent)) {
		missing++
	}
	command := &fsm.Settle{Consumer: c.number, Tags: make([]uint64, len(ended)), Ending: queue.Ending{
		Verdict: st.Verdict, Delay: st.Delay, Reason: shorten(st.Reason), DeadLetter: st.DeadLetter,
	}}
	for i, h := range ended {
		command.Tags[i] = h.tag
		command.Ending.Started = command.Ending.Started || h.tag <= c.taken
		command.Ending.Took = max(command.Ending.Took, time.Duration(b.replica.Now()-h.since))
	}
	if b.replica.State().Level() < codec.Stepwise && st.Verdict > Returned {
		command.Ending.Verdict = Hopeless
	}
	c.recordWork(ended, st.Verdict, command.Ending.Reason)
	if st.Verdict == Released {
		slices.Reverse(command.Tags) // newest first, so that each returns to the very head
		c.released()
	} else if len(ended) > 0 {
		c.pace.finished(ended, backlogged, b.replica.Now(), c.slack())
	}

	c.sendStandby()
	command.Credit = c.wantedCredit()
	if len(ended) == 0 && request == 0 && missing == 0 && !c.worthTelling(command.Credit) {
		s.reply(&Reply{})
		return
	}
	c.credit = command.Credit
	pulls := request != 0 && st.Progress != nil && st.Progress.Idle > 0
	c.tell(command, ended, replica.OnAnswer(func(a *fsm.Answer) {
		reply := &Reply{Request: request, Err: a.Refusal}
		if missing > 0 {
			reply.Err = fsm.LeasesExpired(missing)
		}
		if pulls && c.selective {
			c.afterPicks(func() { s.reply(reply) })
		} else {
			s.reply(reply)
		}
	}))
}

// finished is for the acks of a transaction, which reach the log with it and not through tell.
func (c *consumer) finished(ended []holding, backlogged bool, now int64, slack time.Duration) {
	c.recordWork(ended, Done, "")
	c.pace.finished(ended, backlogged, now, slack)
	c.recordAttempts(ended, Done)
}

func shorten(reason string) string {
	if len(reason) > maxReason {
		reason = reason[:maxReason]
	}
	return strings.ToValidUTF8(reason, "")
}

func (c *consumer) backlogged() bool {
	if c.feed != nil {
		return c.feed.backlogged()
	}
	q, exists := c.session.broker.replica.State().Queue(c.queue)
	return exists && q.Ready() > 0
}

func (c *consumer) wantedCredit() queue.Credit {
	if c.session.broker.draining.Load() {
		return queue.Credit{}
	}
	c.share(len(c.session.broker.consumers))
	credit, most := c.creditFor(c.takenCount, c.takenBytes), c.session.broker.config.MaxUnacked
	credit.Messages, credit.Workers = min(credit.Messages, most), min(credit.Workers, most)
	return credit
}

// worthTelling reports whether a change of credit deserves a command of its own. One in bytes
// alone can ride with the next verdict, unless it is the bytes that hold the consumer back.
func (c *consumer) worthTelling(credit queue.Credit) bool {
	return credit.Messages != c.credit.Messages || credit.Workers != c.credit.Workers ||
		credit.Bytes > c.credit.Bytes && c.bytes >= c.credit.Bytes
}

func (c *consumer) updateCredit() {
	if credit := c.wantedCredit(); c.worthTelling(credit) {
		c.credit = credit
		c.tell(&fsm.Settle{Consumer: c.number, Credit: credit}, nil, nil)
	} else if c.feed != nil {
		c.feed.refill()
	}
}

// detach removes the consumer here, and returns the command that does so everywhere.
func (c *consumer) detach(died bool) *fsm.Detach {
	command := &fsm.Detach{Consumer: c.number, Died: died, Seen: c.lastSent}
	if c.paced && c.session.ended == nil {
		command.Seen = c.taken // its reports are complete only if it stopped in good order
	}
	if c.feed != nil {
		c.feed.end(died, command.Seen)
	}
	c.remove()
	return command
}

// abort ends a consumer that cannot go on, or that never began.
func (c *consumer) abort(cause *refusal.Error) {
	c.session.broker.proposals.Propose(c.detach(false), nil)
	if c.unconfirmed != nil {
		c.confirm(cause)
		return
	}
	c.stopped(cause)
}

func (c *consumer) removed() bool { return c.session.broker.consumers[c.number] != c }

func (c *consumer) stopped(cause *refusal.Error) {
	c.remove()
	c.session.send(&Stopped{Consumer: c.id, Cause: cause})
}

func (c *consumer) remove() {
	c.unlist()
	if c.session.consumers[c.id] == c {
		delete(c.session.consumers, c.id)
	}
	delete(c.session.broker.consumers, c.number)
	c.session.broker.readers.Delete(reader{c.queue, c})
	c.session.broker.selections.end(c.number)
	c.session.broker.crowds.leave(c.crowd)
	c.holdings, c.standby, c.crowd = holdings{}, nil, nil
	c.followReadmissions()
}

package broker

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

// A feed stands between a consumer and the log, when that consumer is not simply one consumer
// of one queue there. The consumer keeps its one pace and its one run of tags.
type feed interface {
	// settle carries out a command that is in the consumer's own tags, and ends these holdings.
	settle(command *fsm.Settle, ended []holding, p replica.Proposal)
	// refill passes on what the consumer has room for.
	refill()
	backlogged() bool
	// end lets go of everything. The consumer may have started the tags up to seen.
	end(died bool, seen uint64)
}

// source is one of the queues that a feed reads.
type source struct {
	queue destination.Name
	// held counts the consumer's holdings from it, which have so many bytes. Of those it has started taken.
	held, taken int
	bytes       int64

	// The rest is for a merge, which has a consumer in the log for each source.
	merge  *merge
	number uint64
	credit queue.Credit
	// surplus counts its messages in the merge's, and watched says that it is among the merge's unstarted.
	surplus int
	watched bool
}

// tell sends a command on its way to the log. A nil p wants no answer.
func (c *consumer) tell(command *fsm.Settle, ended []holding, p replica.Proposal) {
	c.recordAttempts(ended, command.Ending.Verdict)
	c.propose(command, ended, p)
}

// propose is tell for deliveries that were no attempts.
func (c *consumer) propose(command *fsm.Settle, ended []holding, p replica.Proposal) {
	if c.feed != nil {
		c.feed.settle(command, ended, p)
		return
	}
	c.session.broker.proposals.Propose(command, p)
}

// barrier tells p when all that this node has proposed so far has been applied.
func (c *consumer) barrier(p replica.Proposal) {
	c.session.broker.proposals.Propose(new(fsm.Settle), p)
}

func (c *consumer) hasRoom() bool { return c.len() < c.credit.Messages && c.bytes < c.credit.Bytes }

// pass delivers a message from a feed, under a tag of the consumer's own.
func (c *consumer) pass(from *source, d fsm.Delivery) {
	c.lastTag++
	h := holding{tag: c.lastTag, size: d.Ref.Size.Int64(), source: from, leaseTag: d.Tag}
	d.Tag = c.lastTag
	c.hold(h, &d)
}

// queueOf names the queue that a holding came from.
func (c *consumer) queueOf(tag uint64) destination.Name {
	if c.feed != nil {
		return c.find(tag).source.queue
	}
	return c.queue
}

// loggedAck names a delivery as the log knows it.
func (c *consumer) loggedAck(tag uint64) fsm.Ack {
	number := c.number
	if c.feed != nil && c.holds(tag) {
		h := c.find(tag)
		number, tag = h.source.number, h.leaseTag
	}
	return fsm.Ack{Consumer: queue.ConsumerID{Owner: c.session.broker.proposals.Owner(), Number: number}, Tag: tag}
}

// discard ends deliveries that count as sent, but that the client is not to see. It acks them,
// unless they are unreadable here: another node has a sound copy.
func (c *consumer) discard(tags []uint64, unreadable bool) {
	ended, _ := c.removeSent(tags, 0)
	c.credit = c.wantedCredit()
	command := &fsm.Settle{Consumer: c.number, Credit: c.credit}
	for _, h := range ended {
		command.Tags = append(command.Tags, h.tag)
	}
	if unreadable {
		command.Ending = queue.Ending{Verdict: queue.Postponed, Delay: unreadableDelay}
	}
	c.propose(command, ended, nil)
}

package broker

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

// Fault is a failed run of deliveries that their consumer keeps, as a JMS client does after a rollback.
type Fault struct {
	Consumer ConsumerID
	Tags     []uint64
	Reason   string
	// Again asks for another run of each.
	Again bool
}

// Fault counts failed runs, for breakers too, and spends no attempt. With Again, the Reply comes once the
// delivery quotas and breakers have admitted all the next runs, or once the deliveries have ended. A run
// that does not wait for that is charged afterwards, and until then its consumer is sent nothing. Cancel ends the wait.
func (s *Session) Fault(request Request, f *Fault) {
	s.do(request, func() *refusal.Error {
		if c := s.consumers[f.Consumer]; c != nil && !c.browses() && s.broker.replica.State().Level() >= codec.Stepwise {
			c.fault(request, f)
		} else {
			s.reply(&Reply{Request: request})
		}
		return nil
	})
}

// readmission is a request that waits until none of its leases is asking.
type readmission struct {
	request Request
	tags    []uint64
	// logged says that the state shows which of them are.
	logged bool
}

func (c *consumer) fault(request Request, f *Fault) {
	now := c.session.broker.replica.Now()
	command := &fsm.Settle{Consumer: c.number, Ending: queue.Ending{Verdict: queue.Faulted}}
	var failed []holding
	for _, tag := range f.Tags {
		if h := c.find(tag); h != nil && tag <= c.lastSent {
			failed, command.Tags = append(failed, *h), append(command.Tags, tag)
			command.Ending.Took = max(command.Ending.Took, time.Duration(now-h.since))
			h.faults++
			h.since, h.sentAt = now, now
		}
	}
	c.recordWork(failed, queue.Faulted, shorten(f.Reason))
	if f.Again {
		command.Ending.Verdict = queue.Repeated
	}
	c.faulted(now)
	c.credit = c.wantedCredit()
	command.Credit = c.credit
	if request == 0 || !f.Again {
		c.tell(command, failed, nil)
		c.session.reply(&Reply{Request: request})
		return
	}
	r := &readmission{request: request, tags: slices.Clone(command.Tags)}
	c.readmissions = append(c.readmissions, r)
	c.session.cancels[request] = func() {
		r.tags = nil
		c.followReadmissions()
	}
	c.tell(command, failed, replica.OnAnswer(func(*fsm.Answer) {
		r.logged = true
		c.followReadmissions()
	}))
}

// followReadmissions answers the requests whose wait is over.
func (c *consumer) followReadmissions() {
	b := c.session.broker
	c.readmissions = slices.DeleteFunc(c.readmissions, func(r *readmission) bool {
		for ; len(r.tags) > 0; r.tags = r.tags[1:] {
			h := c.find(r.tags[0])
			if h == nil {
				continue
			}
			if !r.logged || b.replica.State().Asking(c.loggedAck(h.tag)) {
				return false
			}
			h.since, h.sentAt = b.replica.Now(), b.replica.Now()
		}
		delete(c.session.cancels, r.request)
		c.session.reply(&Reply{Request: r.request})
		return true
	})
}

// backoffOf is how long a message has waited since its last failure, if a policy sets its retries.
func backoffOf(state fsm.View, n *notice) (_ time.Duration, retried bool) {
	if !n.ref.Is(queue.Redelivered) || state.Level() < codec.Stepwise {
		return 0, false
	}
	from := n.ref.RetryOrigin()
	if from == "" {
		from = n.consumer.queueOf(n.tag)
	}
	policy := state.PolicyOf(from)
	if !policy.SetsRetries || n.ref.Failures == 0 {
		return 0, policy.SetsRetries
	}
	wait, _ := policy.RetryIn(n.ref.ID, n.ref.Failures)
	return wait, true
}

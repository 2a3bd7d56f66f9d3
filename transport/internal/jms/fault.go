package jms

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/request"
)

// These clients keep a message that has failed, and run it again by themselves. The broker is told of each
// failure, and admits each further run. The one moment at which a client can be made to wait for that is
// its rollback, so the answer to that is held.

const (
	// maxHold bounds the wait for a rollback's answer, as a client that closes may have to sit it out.
	maxHold = time.Minute
	// holdPoll is how often a held rollback looks whether its client's habit has become known.
	holdPoll = 100 * time.Millisecond
)

// markRetried keeps ActiveMQ's client from rejecting a retry on arrival, as it does with any other
// message whose count is above its own maximum.
func markRetried(m *jmsmodel.Message, backoff time.Duration) {
	const name = "redeliveryDelay"
	m.Properties = append(slices.DeleteFunc(m.Properties, func(p javaio.Entry) bool { return p.Name == name }),
		javaio.Entry{Name: name, Value: javaio.Value{Type: javaio.Long, Bits: backoff.Milliseconds()}})
}

// failedAt is the redelivery count of the run that has last failed.
func (h *held) failedAt() int { return h.redeliveries + h.faults - 1 }

// ran follows any word that ends a run.
func (c *consumer) ran(run []*held) {
	for _, h := range run {
		if h.rolledBack = false; h.faults > 0 {
			c.session.habits.ranAgain(c.habit(), h.failedAt())
		}
	}
}

// gaveUp follows the return of messages that may have failed.
func (c *consumer) gaveUp(run []*held) {
	if last := run[len(run)-1]; last.faults > 0 {
		c.session.habits.gaveUp(c.habit(), last.failedAt())
	}
}

// goesOn reports whether the client is expected to run messages again that have just failed.
// It judges a batch by the last of them.
func (c *consumer) goesOn(run []*held) bool {
	return c.session.habits.goesOn(c.habit(), run[len(run)-1].failedAt())
}

// fault tells the broker of a failed run. Unless that was the last, it asks for the next.
func (c *consumer) fault(r broker.Request, run []*held, reason string, last bool) {
	for _, h := range run {
		h.faults++
	}
	c.session.Fault(r, &broker.Fault{Consumer: c.id, Tags: tags(run), Reason: reason, Again: !last && c.goesOn(run)})
}

// redelivering is for a client that says that it will run messages again. After a rollback that is no news.
func (c *consumer) redelivering(run []*held) {
	if run = slices.DeleteFunc(slices.Clone(run), func(h *held) bool { return h.rolledBack }); len(run) > 0 {
		c.ran(run)
		c.fault(0, run, "its listener failed, or recovered its session", false)
	}
}

// reject gives back messages that the client has given up on.
func (c *consumer) reject(run []*held, ack *Ack, done request.Done) {
	last := run[len(run)-1]
	untold := !last.rolledBack
	if ack.Deliveries > 0 { // some clients do not report their first failure, and report their last twice
		untold = ack.Deliveries > last.redeliveries+last.faults
	}
	if untold {
		c.fault(0, run, ack.Reason, true)
	}
	if last.rolledBack || !untold {
		c.gaveUp(run)
	}
	c.settle(run, ack, done)
}

// hold is a rollback that awaits its answer. The lock of its Consumers guards it.
type hold struct {
	runs  map[broker.Request][]*held
	timer *time.Timer
}

// rolledBack counts a transaction's acks as failed runs, and calls done once their next runs are admitted.
func (cs *Consumers) rolledBack(acks map[*held]AckKind, done func()) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	hd := &hold{runs: map[broker.Request][]*held{}}
	for _, run := range cs.runsOf(acks) {
		var r broker.Request
		r = cs.session.requests.Ask(func(*refusal.Error) {
			cs.mu.Lock()
			defer cs.mu.Unlock()
			if delete(hd.runs, r); len(hd.runs) == 0 {
				hd.timer.Stop()
				delete(cs.holds, hd)
				done()
			}
		})
		hd.runs[r] = run
		for _, h := range run {
			h.rolledBack = true
		}
		run[0].consumer.fault(r, run, "its transaction was rolled back", false)
	}
	if len(hd.runs) == 0 {
		done()
		return
	}
	cs.holds[hd] = struct{}{}
	deadline := time.Now().Add(maxHold)
	hd.timer = time.AfterFunc(holdPoll, func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		if _, waiting := cs.holds[hd]; waiting {
			cs.release(hd, time.Now().After(deadline))
			hd.timer.Reset(holdPoll)
		}
	})
}

// release stops waiting for the runs that the client is no longer expected to make, or for all.
func (cs *Consumers) release(hd *hold, all bool) {
	for r, run := range hd.runs {
		if all || !run[0].consumer.goesOn(run) {
			cs.session.Cancel(r)
		}
	}
}

// runsOf sorts those of a transaction's acks that are still held into a run for each consumer.
func (cs *Consumers) runsOf(acks map[*held]AckKind) map[*consumer][]*held {
	runs := map[*consumer][]*held{}
	for _, h := range slices.SortedFunc(maps.Keys(acks), func(a, b *held) int { return cmp.Compare(a.serial, b.serial) }) {
		if !h.settled && cs.byID[h.consumer.id] == h.consumer {
			runs[h.consumer] = append(runs[h.consumer], h)
		}
	}
	return runs
}

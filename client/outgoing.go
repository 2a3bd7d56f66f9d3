package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

// outgoing is a publish or a transaction, from the call until its producer forgets it.
type outgoing struct {
	Confirm
	publish draft
	// commit is set for a transaction. Then publish holds only its sequence and patience,
	// and leases is the link on which its acked messages are held.
	commit *wire.Commit
	leases *link
	cost   int
	// dues has the time given to At for each of the commit's messages.
	dues []time.Time
	// endSpan is set if a tracer has begun a span for it.
	endSpan func(error)

	// detached says that the call does not wait, and unwatched that it returns no Confirm.
	detached, unwatched bool
	// left, if a call waits on it, is closed by the first send or by the answer.
	left chan struct{}

	producer   *producer
	prev, next *outgoing
	firstSent  time.Time
	// request is its id while it is in flight, and otherwise 0.
	request uint64
	// withdrawn is the error of the context that no longer wants it, and heldBy what it was
	// waiting for then.
	withdrawn error
	heldBy    *Error
}

// send puts o on l. Resent is left alone: once set, it means that o may be stored.
func (o *outgoing) send(l *link, seen uint64) {
	now := time.Now()
	if o.firstSent.IsZero() {
		o.firstSent = now
		o.release()
	}
	o.producer.lastUsed = now
	o.request = l.expect(o)
	f := &o.publish.Publish
	f.ID, f.Seen, f.Age = o.request, seen, now.Sub(o.firstSent)
	if o.commit == nil {
		f.Mixed = o.producer.mixed()
		if due := o.publish.due; !due.IsZero() {
			f.HoldUntil(due, now)
		}
		l.send(f)
		return
	}
	for i, due := range o.dues {
		if !due.IsZero() {
			o.commit.Messages[i].HoldUntil(due, now)
		}
	}
	o.commit.ID, o.commit.Sequence, o.commit.Patience = f.ID, f.Sequence, f.Patience
	l.send(o.commit)
}

func (o *outgoing) release() {
	if o.left != nil {
		close(o.left)
		o.left = nil
	}
}

// oversize refuses what l's node would, without the cost of sending it.
func (o *outgoing) oversize(l *link) *Error {
	switch size := len(o.publish.Body); {
	case o.publish.Resent:
	case size > l.welcome.MaxMessage:
		return refuse(refusal.TooLarge, "the message for %q has %d bytes and the node accepts %d; send less or raise the node's limit",
			o.publish.To, size, l.welcome.MaxMessage)
	case o.cost > l.welcome.MaxFrame:
		return refuse(refusal.TooLarge, "the request has %d bytes and the node accepts %d; split it", o.cost, l.welcome.MaxFrame)
	}
	return nil
}

func (o *outgoing) replied(f *wire.Reply) {
	p := o.producer
	p.landed(o)
	if f.Window > 0 {
		p.window = f.Window
	}
	defer p.pump()
	if f.Code == "" {
		p.backoff = 0
		if !o.answered.Load() {
			o.id, o.duplicate = f.MessageID, f.Duplicate
		}
		o.conclude(nil)
		return
	}

	refused := refusalOf(f.Refusal)
	o.publish.Resent = o.publish.Resent || refused.has(refusal.Unavailable)
	if f.Split {
		p.turnedBack(o, f)
	}
	switch {
	case o.withdrawn != nil && (refused.passing() || refused.has(refusal.Canceled) || f.Split):
		o.abort(o.gaveUp(refused))
	case f.Split:
	case refused.passing() && o.mayRetry():
		p.shed(o, refused)
	default:
		o.conclude(refused)
	}
}

// gaveUp prefers what the node says of a quota as it lets go, since the wait that it named first is out of date.
func (o *outgoing) gaveUp(last *Error) error {
	if !last.has(refusal.Canceled) || last.Limit == "" {
		return gaveUp(o.withdrawn, o.heldBy)
	}
	last.Code, last.Message = string(refusal.QuotaExceeded), fmt.Sprintf("%v: %s", o.withdrawn, last.Message)
	return last.because(o.withdrawn)
}

func (o *outgoing) mayRetry() bool {
	f := &o.publish
	return f.Resent || f.WhenFull != wire.Fail && (f.FullTimeout == 0 || time.Since(o.firstSent) < f.FullTimeout)
}

func (o *outgoing) lost(error) {
	o.producer.landed(o)
	o.producer.rewind = true
	o.publish.Resent = true
	if o.withdrawn != nil {
		o.abort(o.withdrawn)
	}
}

// blocked repeats a withdrawal, which the node ignores while the publish is in the log.
func (o *outgoing) blocked(cause *Error) {
	if o.withdrawn != nil {
		o.producer.link.send(&wire.Cancel{ID: o.request})
	}
	o.producer.block(o, cause)
}

func (o *outgoing) parked() bool { return o.producer.blocker != nil }

// withdraw ends o if it is not in flight, and otherwise asks the node to.
func (o *outgoing) withdraw(ended error) {
	if o.answered.Load() {
		return
	}
	p := o.producer
	o.withdrawn, o.heldBy = ended, p.causeFor(o)
	if o.request != 0 {
		p.link.send(&wire.Cancel{ID: o.request})
		return
	}
	o.abort(gaveUp(ended, o.heldBy))
	p.pump()
}

// abort ends o, which is not in flight, without the cluster's answer.
func (o *outgoing) abort(cause error) {
	if o.publish.Resent {
		cause = o.unknown(cause)
	}
	o.conclude(cause)
}

func (o *outgoing) unknown(cause error) *Error {
	what := "the message for " + o.publish.To
	if o.commit != nil {
		what = "the transaction"
	}
	e := refuse(refusal.OutcomeUnknown, "%s was sent and may or may not be stored: %v", what, cause)
	// Only a context's error is passed on: the other kinds promise that nothing happened.
	if errors.Is(cause, o.withdrawn) {
		e.cause = o.withdrawn
	}
	return e
}

// conclude gives the caller its answer, if it has none yet. While o is in flight it stays
// in its producer's window.
func (o *outgoing) conclude(err error) {
	if o.request == 0 {
		o.producer.remove(o)
	}
	if o.answered.Load() {
		return
	}
	c := o.client
	if err != nil && o.detached && !o.firstSent.IsZero() {
		if c.failure == nil {
			c.failure = err
		}
		if o.unwatched {
			c.report(err)
		}
	}
	o.publish.Body = nil
	o.release()
	o.answer(err)
}

package client

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

// longestWait is how long a call waits if neither its context nor MaxWait says.
const longestWait = 24 * time.Hour

// Grant describes the tightest of the quotas asked, after a grant or a refusal.
type Grant struct {
	Quota     string
	Limit     int64
	Remaining int64
	// Reset is how long until the quota is whole again.
	Reset time.Duration
}

// Acquire waits, after those who asked earlier, for n units of a rate quota, or of several with commas between
// their names, all charged or none. After a failover it asks again, so a quota may be
// charged twice but never admits too much.
//
// It keeps no permit: for a concurrency quota or a breaker, use [Client.Hold].
func (c *Client) Acquire(ctx context.Context, quotas string, n int64, options ...AcquireOption) error {
	_, err := c.charge(ctx, newAcquire(quotas, n, longestWait, options))
	return err
}

// TryAcquire is Acquire without the wait. A refusal is an [Error] that names the quota and
// says when to retry, and comes with a Grant too.
func (c *Client) TryAcquire(ctx context.Context, quotas string, n int64, options ...AcquireOption) (Grant, error) {
	return c.charge(ctx, newAcquire(quotas, n, 0, options))
}

// Hold is Acquire for work that ends. Release the permit then, so that a concurrency quota
// gets its room back and a breaker learns the result. Rate quotas may be among the names.
// After a quota's refusal the permit is not nil: it holds nothing, and has the Grant.
func (c *Client) Hold(ctx context.Context, quotas string, n int64, options ...AcquireOption) (*Permit, error) {
	return c.acquire(ctx, newAcquire(quotas, n, longestWait, options))
}

func newAcquire(quotas string, n int64, wait time.Duration, options []AcquireOption) *wire.Acquire {
	s := acquireSettings{wait: wait}
	for _, option := range options {
		option(&s)
	}
	f := &wire.Acquire{Quotas: strings.Split(quotas, ","), N: n, Key: s.key, Wait: s.wait}
	for i, name := range f.Quotas {
		f.Quotas[i] = strings.TrimSpace(name)
	}
	return f
}

func (c *Client) charge(ctx context.Context, f *wire.Acquire) (Grant, error) {
	p, err := c.acquire(ctx, f)
	if p == nil {
		return Grant{}, err
	}
	p.giveBack(wire.Release{Abandoned: true})
	return p.Grant, err
}

func (c *Client) acquire(ctx context.Context, f *wire.Acquire) (*Permit, error) {
	if len(f.Quotas) > wire.MaxItems {
		return nil, refuse(refusal.TooLarge, "%d quotas are too many for one request; name fewer", len(f.Quotas))
	}
	// The node is told the deadline, so that it can refuse at once what would come too late.
	waits, until := f.Wait > 0, time.Now().Add(f.Wait)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(until) {
		until = deadline
	}
	for {
		r, err := c.place(ctx, waits, func(id uint64) wire.Frame {
			f.ID, f.Wait = id, time.Until(until)
			return f
		})
		if err != nil {
			return nil, err
		}
		if !r.awaitGrant(ctx) {
			return nil, gaveUp(ctx.Err(), r.heldBy)
		}
		if r.loss != nil {
			continue
		}
		if r.reply.Code == "" {
			return r.permit(), nil
		}
		refused := refusalOf(r.reply.Refusal)
		switch {
		case !refused.passing():
			return r.permit(), refused.because(ctx.Err())
		case time.Until(until) < refused.pause() || sleep(ctx, refused.pause()) != nil:
			return nil, refused.because(ctx.Err())
		}
	}
}

// awaitGrant reports whether the call is done. If ctx ends first it leaves the waitlist, and a
// permit that still arrives is given back.
func (r *call) awaitGrant(ctx context.Context) bool {
	select {
	case <-r.done:
		return true
	case <-ctx.Done():
	}
	// At the deadline the node's refusal, which says more, is already on its way.
	if r.waits && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		select {
		case <-r.done:
		case <-time.After(withdrawTimeout):
		}
	}
	r.link.client.mu.Lock()
	defer r.link.client.mu.Unlock()
	select {
	case <-r.done:
		return true
	default:
		r.abandoned = true
		r.link.send(&wire.Cancel{ID: r.id})
		return false
	}
}

func (r *call) permit() *Permit {
	g := r.reply.Grant
	return &Permit{
		Grant: Grant{Quota: g.Quota, Limit: g.Capacity, Remaining: g.Remaining, Reset: g.Reset},
		link:  r.link, id: g.Permit,
	}
}

// Permit is room in a concurrency quota, or a call that a breaker let through.
type Permit struct {
	Grant
	link *link
	// id is 0 when there is nothing, or nothing more, to give back.
	id uint64
}

// Lost is closed when the connection that holds the permit ends. The cluster then gives
// the room to others, so work that must not exceed the limit should stop.
func (p *Permit) Lost() <-chan struct{} { return p.link.dead }

// Release gives the permit back, without waiting. A result other than nil counts as a
// failed call for a breaker. Calls after the first do nothing.
func (p *Permit) Release(result error) { p.giveBack(wire.Release{Failed: result != nil}) }

// Abandon gives the permit back and tells a breaker that the call was never made.
func (p *Permit) Abandon() { p.giveBack(wire.Release{Abandoned: true}) }

func (p *Permit) giveBack(f wire.Release) {
	l := p.link
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if p.id == 0 || l.err != nil {
		return
	}
	f.Permit, p.id = p.id, 0
	l.permits--
	f.ID = l.expect(&releasing{Confirm{client: l.client}})
	l.send(&f)
}

// releasing awaits the reply to a release, so that Flush and a drain can wait for it. Its
// result does not matter: a permit that was not released has ended some other way.
type releasing struct{ Confirm }

func (r *releasing) replied(*wire.Reply) { r.answer(nil) }
func (r *releasing) lost(error)          { r.answer(nil) }

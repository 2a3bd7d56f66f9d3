package client

import (
	"context"
	"errors"
	"maps"
	"slices"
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
// their names, all charged or none. After a failover it asks again, and is charged once.
//
// It keeps no permit: for a concurrency quota or a breaker, use [Client.Hold].
func (c *Client) Acquire(ctx context.Context, quotas string, n int64, options ...AcquireOption) error {
	_, err := c.charge(ctx, quotas, n, longestWait, options)
	return err
}

// TryAcquire is Acquire without the wait. A refusal is an [Error] that names the quota and
// says when to retry, and comes with a Grant too.
func (c *Client) TryAcquire(ctx context.Context, quotas string, n int64, options ...AcquireOption) (Grant, error) {
	return c.charge(ctx, quotas, n, 0, options)
}

// Hold is Acquire for work that ends. Release the permit then, so that a concurrency quota
// gets its room back and a breaker learns the result. Rate quotas may be among the names.
// After a quota's refusal the permit is not nil: it holds nothing, and has the Grant.
func (c *Client) Hold(ctx context.Context, quotas string, n int64, options ...AcquireOption) (*Permit, error) {
	f, err := newAcquire(quotas, n, longestWait, options)
	if err != nil {
		return nil, err
	}
	return c.acquire(ctx, f)
}

func newAcquire(quotas string, n int64, wait time.Duration, options []AcquireOption) (*wire.Acquire, error) {
	s := acquireSettings{wait: wait}
	for _, option := range options {
		option(&s)
	}
	names := strings.Split(quotas, ",")
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	if len(names) > wire.MaxItems {
		return nil, refuse(refusal.TooLarge, "%d quotas are too many for one request; name fewer", len(names))
	}
	if s.each == nil {
		return &wire.Acquire{Quotas: names, N: n, Key: s.key, Wait: s.wait}, nil
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(s.each.keys)), slices.Sorted(maps.Keys(s.each.costs))) {
		if !slices.Contains(names, name) {
			return nil, refuse(refusal.BadRequest, "quota %q has a key or a cost, and is not among %q; name it there too", name, quotas)
		}
	}
	// A node of the first release refuses a frame with only charges, where it would pass over reserve.
	f := &wire.Acquire{N: 1, Wait: s.wait, Reserve: s.each.reserve}
	for _, name := range names {
		charge := wire.Charge{Quota: name, Key: s.key, N: n}
		if key, own := s.each.keys[name]; own {
			charge.Key = key
		}
		if cost, own := s.each.costs[name]; own {
			charge.N = cost
		}
		f.Charges = append(f.Charges, charge)
	}
	return f, nil
}

func (c *Client) charge(ctx context.Context, quotas string, n int64, wait time.Duration, options []AcquireOption) (Grant, error) {
	f, err := newAcquire(quotas, n, wait, options)
	if err != nil {
		return Grant{}, err
	}
	if f.Reserve {
		return Grant{}, refuse(refusal.BadRequest, "a reservation needs a permit to be settled with; call Hold")
	}
	p, err := c.acquire(ctx, f)
	if p == nil {
		return Grant{}, err
	}
	p.giveBack(wire.Release{Abandoned: true})
	return p.Grant, err
}

func (c *Client) acquire(ctx context.Context, f *wire.Acquire) (*Permit, error) {
	// The node is told the deadline, so that it can refuse at once what would come too late.
	waits, until := f.Wait > 0, time.Now().Add(f.Wait)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(until) {
		until = deadline
	}
	for {
		r, err := c.place(ctx, waits, func(id uint64) wire.Frame {
			if f.Resent = f.Seq != 0; !f.Resent {
				c.acquires++
				f.Caller, f.Seq = c.name, c.acquires
			}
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

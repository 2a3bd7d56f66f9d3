package client

import (
	"context"
	"errors"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

func (r *call) permit() *Permit {
	g := r.reply.Grant
	return &Permit{
		Grant: Grant{Quota: g.Quota, Limit: g.Capacity, Remaining: g.Remaining, Reset: g.Reset},
		link:  r.link, id: g.Permit, detached: g.Detached,
	}
}

// Permit is room in a concurrency quota, a call that a breaker let through, or a reservation.
type Permit struct {
	Grant
	link *link
	// id is 0 when there is nothing, or nothing more, to give back.
	id uint64
	// detached says that it only reserves, and so outlasts its link. Settled says that Settle has succeeded.
	detached, settled bool
}

// Lost is closed when the connection that holds the permit ends. The cluster then gives
// the room to others, so work that must not exceed the limit should stop.
func (p *Permit) Lost() <-chan struct{} { return p.link.dead }

// Release gives the permit back, without waiting. A result other than nil counts as a
// failed call for a breaker. An estimate stays spent. Calls after the first do nothing.
func (p *Permit) Release(result error) { p.giveBack(wire.Release{Failed: result != nil}) }

// Abandon gives the permit back and tells a breaker that the call was never made.
func (p *Permit) Abandon() { p.giveBack(wire.Release{Abandoned: true}) }

// Cost is what a reservation really used of one quota.
type Cost struct {
	Quota string
	Used  int64
}

// Settle is Release for a permit that was held with [Reserve], once the real cost is known: the difference is
// given back, or charged whether or not there is room. It waits for the cluster, also through a failover. Settling
// again does nothing. An estimate that was released or has expired stays spent, and the error is [ErrLeaseExpired].
//
// Beside a larger estimate, one of 1 is left as it is. Where the others differ, use [Permit.SettleEach].
func (p *Permit) Settle(ctx context.Context, used int64) error {
	return p.SettleEach(ctx, nil, Cost{Used: used})
}

// SettleEach is Settle with a cost for each quota that is named, and with the result that Release takes.
func (p *Permit) SettleEach(ctx context.Context, result error, costs ...Cost) error {
	return p.settleAs(ctx, &wire.Release{Failed: result != nil}, costs)
}

// SettleAbandoned is SettleEach for a call that its caller gave up, which says nothing of the backend's health.
func (p *Permit) SettleAbandoned(ctx context.Context, costs ...Cost) error {
	return p.settleAs(ctx, &wire.Release{Abandoned: true}, costs)
}

func (p *Permit) settleAs(ctx context.Context, f *wire.Release, costs []Cost) error {
	c := p.link.client
	c.mu.Lock()
	settled := p.settled
	f.Permit = p.id
	c.mu.Unlock()
	if settled {
		return nil
	}
	if f.Permit == 0 {
		return refuse(refusal.LeaseExpired, "the permit holds nothing to settle; pass Reserve to Hold, and settle before Release")
	}
	for _, cost := range costs {
		if cost.Used < 0 {
			return refuse(refusal.BadRequest, "%d cannot have been used; give 0 or more", cost.Used)
		}
		f.Costs = append(f.Costs, wire.Cost(cost))
	}
	err := p.settle(ctx, f)
	if err == nil || errors.Is(err, ErrLeaseExpired) {
		c.mu.Lock()
		defer c.mu.Unlock()
		p.forget()
		p.settled = p.settled || err == nil
	}
	return err
}

// settle asks until there is an answer. Once one was lost, a permit that is gone has most likely been settled by it.
func (p *Permit) settle(ctx context.Context, f *wire.Release) error {
	for repeated := false; ; {
		r, err := p.place(ctx, f)
		if err != nil {
			return err
		}
		refused, _ := errors.AsType[*Error](r.wait(ctx))
		switch {
		case refused == nil, repeated && refused.has(refusal.LeaseExpired):
			return nil
		case !refused.passing() && !refused.has(refusal.OutcomeUnknown) || sleep(ctx, refused.pause()) != nil:
			return refused
		}
		repeated = repeated || !refused.has(refusal.Overloaded)
	}
}

// place prefers the permit's own link, whose node would otherwise go on counting it.
func (p *Permit) place(ctx context.Context, f *wire.Release) (*call, error) {
	build := func(id uint64) wire.Frame {
		f.ID = id
		return f
	}
	c := p.link.client
	c.mu.Lock()
	if p.link.err == nil && !p.detached {
		defer c.mu.Unlock()
		return p.link.call(false, build), nil
	}
	c.mu.Unlock()
	return c.place(ctx, false, build)
}

func (p *Permit) forget() {
	if p.id != 0 && !p.detached {
		p.link.permits--
	}
	p.id = 0
}

func (p *Permit) giveBack(f wire.Release) {
	l := p.link
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if p.id == 0 || l.err != nil {
		return
	}
	f.Permit = p.id
	p.forget()
	f.ID = l.expect(&releasing{Confirm{client: l.client}})
	l.send(&f)
}

// releasing awaits the reply to a release, so that Flush and a drain can wait for it. Its
// result does not matter: a permit that was not released has ended some other way.
type releasing struct{ Confirm }

func (r *releasing) replied(*wire.Reply) { r.answer(nil) }
func (r *releasing) lost(error)          { r.answer(nil) }

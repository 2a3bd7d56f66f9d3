package middleware

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// settleTimeout is how long a guard goes on trying to settle. It outlasts a failover.
const settleTimeout = 30 * time.Second

// Used reports what a call has really used of a quota that its guard has an estimate for, by [Reserve]. ctx is the
// one that the wrapper passed on: for Transport, that of the response's Request, until the body is closed.
//
// The last report is settled when the call ends, whether or not it fails. With none, the estimate stays spent.
// Used does not wait for the cluster, and fails only if it is misused.
func Used(ctx context.Context, quota string, n int64) error {
	r, reserved := ctx.Value(reservationKey(quota)).(*reservation)
	switch {
	case !reserved:
		return &client.Error{Code: string(refusal.BadRequest), Message: fmt.Sprintf(
			"the call has no estimate for quota %q; give its guard the option Reserve, and use the context that the guard passes on", quota)}
	case n < 0 || n > limits.MaxCount:
		return &client.Error{Code: string(refusal.BadRequest), Message: fmt.Sprintf("%d cannot have been used; give 0 to %d", n, int64(limits.MaxCount))}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return &client.Error{Code: string(refusal.LeaseExpired), Message: fmt.Sprintf(
			"the call has ended, so its cost for quota %q stays as it was; report before the handler returns or the body is closed", quota)}
	}
	r.costs = append(slices.DeleteFunc(r.costs, func(c client.Cost) bool { return c.Quota == quota }), client.Cost{Quota: quota, Used: n})
	return nil
}

// reservationKey is a quota's name, so that the reservations of nested guards do not hide each other.
type reservationKey string

// reservation collects the real costs of one call. It is nil under a guard that reserves nothing.
type reservation struct {
	quotas []string

	mu    sync.Mutex
	costs []client.Cost
	ended bool
}

func (g *Guard) newReservation() *reservation {
	var quotas []string
	for _, p := range g.parts {
		if p.reserve {
			quotas = append(quotas, p.quota)
		}
	}
	if quotas == nil {
		return nil
	}
	return &reservation{quotas: quotas}
}

// Context is ctx with the pass's estimates, for [Used].
func (p Pass) Context(ctx context.Context) context.Context {
	if p.reservation != nil {
		for _, quota := range p.reservation.quotas {
			ctx = context.WithValue(ctx, reservationKey(quota), p.reservation)
		}
	}
	return ctx
}

func (r *reservation) end() []client.Cost {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	return r.costs
}

// settle waits as a call waits for its grant, so that the client's next call finds the real cost charged, and
// then leaves the rest to a goroutine. Those are few, since nothing is reserved from a cluster that does not answer.
func (g *Guard) settle(permit *client.Permit, outcome Outcome, costs []client.Cost) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
		defer cancel()
		if err := settleAs(ctx, permit, outcome, costs); err != nil {
			g.complain("sluice: a call's real cost could not be settled, so its estimate stays spent", err)
			release(permit, outcome)
		}
	}()
	if !g.outage.Load() {
		select {
		case <-done:
		case <-time.After(g.timeout):
		}
	}
}

func settleAs(ctx context.Context, permit *client.Permit, outcome Outcome, costs []client.Cost) error {
	switch outcome {
	case Failed:
		return permit.SettleEach(ctx, errFailed, costs...)
	case Abandoned:
		return permit.SettleAbandoned(ctx, costs...)
	default:
		return permit.SettleEach(ctx, nil, costs...)
	}
}

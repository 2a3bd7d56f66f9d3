package middleware

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// complaintInterval spaces out the log lines about a mistake that every call runs into.
	complaintInterval = time.Minute
	// maxBacklog bounds how long a call waits past its timeout, behind others that are being answered.
	maxBacklog = 10 * time.Second
)

var errBehind = errors.New("this service has more calls than it can ask quotas for; retry shortly")

// Cluster is a *client.Client, or a *Connection for a service that must start without one.
type Cluster interface {
	Hold(ctx context.Context, quotas string, n int64, options ...client.AcquireOption) (*client.Permit, error)
	Do(ctx context.Context, method, path string, body []byte) ([]byte, error)
}

// Guard admits calls as its quotas allow. It is safe for use by many goroutines.
type Guard struct {
	cluster Cluster
	quotas  string
	settings
	// local is nil if the guard refuses during an outage.
	local *local

	// outage is set from a call that got no answer until the cluster is ready again.
	outage atomic.Bool
	// answers counts the cluster's grants and refusals.
	answers atomic.Uint64
	// nextComplaint is in Unix nanoseconds.
	nextComplaint atomic.Int64
}

// New guards with one quota, or with several that have commas between their names and are all
// charged or none. Unless options say otherwise it refuses at once when a quota has no room,
// and refuses while the cluster cannot be reached. It panics if an option names another quota.
func New(cluster Cluster, quotas string, options ...Option) *Guard {
	g := &Guard{cluster: cluster, quotas: quotas, settings: defaults(quotas)}
	for _, option := range options {
		option(&g.settings)
	}
	if g.admitsInOutage {
		g.local = newLocal(quotas, g.localRule, g.parts)
	}
	return g
}

// Outcome is how a call ended, as far as a breaker or an adaptive quota is concerned.
type Outcome int

const (
	// Succeeded is a call that worked, or failed through its caller's own fault.
	Succeeded Outcome = iota
	// Failed counts towards opening a breaker, and lowering an adaptive limit.
	Failed
	// Abandoned says nothing about health: the caller left.
	Abandoned
	// Throttled is a call that was turned away, as with 429. It counts as Abandoned unless [FailThrottled] says
	// otherwise: taken for a success, its speed would raise an adaptive limit.
	Throttled
)

// Pass is a guard's answer. Its Grant describes the tightest quota, also after a refusal.
type Pass struct {
	client.Grant
	leave       func(Outcome)
	reservation *reservation
}

// Leave gives back whatever permits the call held, and settles what it has [Used]. Calls after the first do nothing.
func (p Pass) Leave(outcome Outcome) {
	if p.leave != nil {
		p.leave(outcome)
	}
}

// admission is a grant of the cluster or its stand-in. Its end is called once, and is nil after a refusal.
type admission struct {
	client.Grant
	end func(Outcome, []client.Cost)
}

// Enter asks for n units under a key. After a nil error, call Leave when the work ends. The
// wrappers are built on it, and it is there for frameworks that they do not cover.
//
// The error is ctx's, or a *client.Error: ErrQuotaExceeded, ErrBreakerOpen or ErrOverBurst from a
// quota, ErrFull if there is no room for a new key, ErrUnavailable in an outage or a flood of calls, or another for a
// mistake such as a misspelt quota.
func (g *Guard) Enter(ctx context.Context, key string, n int64) (Pass, error) {
	return g.EnterWith(ctx, nil, key, n)
}

// EnterWith is Enter with an input for the functions of [KeyFor], [CostFor] and [Reserve].
func (g *Guard) EnterWith(ctx context.Context, input any, key string, n int64) (Pass, error) {
	d, err := g.demand(ctx, input, key, n)
	if err != nil {
		g.complain(cannotAsk, err)
		return Pass{}, err
	}
	admitted, err := g.admit(ctx, d)
	if err != nil {
		return Pass{Grant: admitted.Grant}, err
	}
	var left atomic.Bool
	reserved := g.newReservation()
	return Pass{admitted.Grant, func(outcome Outcome) {
		if outcome == Throttled {
			outcome = g.throttled
		}
		if !left.Swap(true) {
			admitted.end(outcome, reserved.end())
		}
	}, reserved}, nil
}

func (g *Guard) admit(ctx context.Context, d demand) (admission, error) {
	if g.outage.Load() {
		return g.unreachable(d)
	}
	permit, err := g.hold(ctx, d)
	switch {
	case err == nil:
		return admission{permit.Grant, func(outcome Outcome, costs []client.Cost) {
			if len(costs) == 0 {
				release(permit, outcome)
			} else {
				g.settle(permit, outcome, costs)
			}
		}}, nil
	case Refused(err) && permit != nil:
		if errors.Is(err, client.ErrFull) { // only an operator can mend that
			g.complain(cannotAsk, err)
		}
		return admission{Grant: permit.Grant}, err
	case ctx.Err() != nil:
		return admission{}, ctx.Err()
	case errors.Is(err, errBehind):
		return admission{}, &client.Error{Code: string(refusal.Unavailable), Message: err.Error(), RetryAfter: vagueRetry}
	case unanswered(err):
		g.beginOutage(err)
		return g.unreachable(d)
	default:
		g.complain(cannotAsk, err)
		return admission{}, err
	}
}

// hold cancels instead of setting a deadline, which the client would take for the end of the
// wait for the quota and outstay to hear the refusal.
func (g *Guard) hold(ctx context.Context, d demand) (*client.Permit, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	before := g.answers.Load()
	defer time.AfterFunc(g.wait+g.timeout, func() { cancel(g.awaitSilence(ctx, before)) }).Stop()
	permit, err := g.cluster.Hold(ctx, g.quotas, d.n, g.acquireOptions(d)...)
	if permit != nil {
		g.answers.Add(1)
	} else if errors.Is(context.Cause(ctx), errBehind) {
		err = errBehind
	}
	return permit, err
}

// awaitSilence lets a call that is late wait on while others are answered. Were that an outage, a flood of
// calls would switch the guard off.
func (g *Guard) awaitSilence(ctx context.Context, answers uint64) error {
	for began := time.Now(); time.Since(began) < maxBacklog; {
		latest := g.answers.Load()
		if latest == answers {
			return nil
		}
		answers = latest
		select {
		case <-time.After(g.timeout):
		case <-ctx.Done():
			return nil
		}
	}
	return errBehind
}

// Refused reports whether err is a quota's or a breaker's own refusal, or says that the cluster has
// no room to count a new key. That is no outage: a flood of new keys would then switch the guard off.
func Refused(err error) bool {
	refused, ok := errors.AsType[*client.Error](err)
	return ok && (refusal.Code(refused.Code).Info().Cause == refusal.Quota || errors.Is(refused, client.ErrFull))
}

var errFailed = errors.New("the call failed")

func release(permit *client.Permit, outcome Outcome) {
	switch outcome {
	case Succeeded:
		permit.Release(nil)
	case Failed:
		permit.Release(errFailed)
	default:
		permit.Abandon()
	}
}

// outcomeOf is how a call ended, unless its caller had cancelled it. Running out of time is the call's fault.
func outcomeOf(ctx context.Context, ended Outcome) Outcome {
	if errors.Is(ctx.Err(), context.Canceled) {
		return Abandoned
	}
	return ended
}

const cannotAsk = "sluice: calls fail because their quotas cannot be asked"

func (g *Guard) complain(message string, err error) {
	now, due := time.Now(), g.nextComplaint.Load()
	if now.UnixNano() >= due && g.nextComplaint.CompareAndSwap(due, now.Add(complaintInterval).UnixNano()) {
		g.logger.Error(message, slog.String("quotas", g.quotas), slog.Any("error", err))
	}
}

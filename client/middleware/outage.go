package middleware

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// probePause is the time between two looks at a cluster that was unreachable.
	probePause   = 100 * time.Millisecond
	probeTimeout = 5 * time.Second
	// vagueRetry is the hint for a refusal whose end nobody can foresee.
	vagueRetry = time.Second
)

// unanswered reports whether err is about the cluster's state and not the request.
func unanswered(err error) bool {
	kinds := []error{context.Canceled, client.ErrUnavailable, client.ErrOverloaded, client.ErrOutcomeUnknown, client.ErrClosed}
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// beginOutage spares later calls the timeout: a goroutine does the waiting for them.
func (g *Guard) beginOutage(cause error) {
	if !g.outage.CompareAndSwap(false, true) {
		return
	}
	if errors.Is(cause, context.Canceled) {
		cause = fmt.Errorf("no answer within %v", g.wait+g.timeout)
	}
	g.logger.Warn("sluice: the cluster cannot be reached", slog.String("quotas", g.quotas), slog.Any("error", cause))
	go func() {
		for {
			time.Sleep(probePause)
			switch err := g.probe(); {
			case err == nil, errors.Is(err, client.ErrUnauthenticated): // a wrong password must not pass for an outage
				g.outage.Store(false)
				g.logger.Info("sluice: the cluster answers again", slog.String("quotas", g.quotas))
				return
			case errors.Is(err, client.ErrClosed):
				return
			}
		}
	}()
}

func (g *Guard) probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	_, err := g.cluster.Do(ctx, http.MethodGet, "/readyz", nil)
	return err
}

// unreachable answers in the cluster's place. It names no address, because its words go to the service's own callers.
func (g *Guard) unreachable(d demand) (admission, error) {
	if g.local != nil {
		return g.local.admit(d)
	}
	return admission{}, &client.Error{
		Code:       string(refusal.Unavailable),
		Message:    fmt.Sprintf("quota %q cannot be checked just now; retry shortly", g.quotas),
		RetryAfter: vagueRetry,
	}
}

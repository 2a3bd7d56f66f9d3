package middleware

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/felixge/httpsnoop"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/ratelimit"
)

// Handler serves the requests that the quotas admit with next, and answers the others with
// 429, Retry-After and a JSON body. Both get the RateLimit headers. key picks the counter,
// and may be nil. A status from 500 up, a panic, or no answer by the request's deadline counts as a failure.
func (g *Guard) Handler(next http.Handler, key func(*http.Request) string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pass, err := g.EnterWith(r.Context(), r, keyOf(key, r), g.cost(r))
		status := ratelimit.Status{Quota: pass.Quota, Limit: pass.Limit, Remaining: pass.Remaining, Reset: pass.Reset}
		if err != nil {
			refuse(w, status, err)
			return
		}
		status.SetHeaders(w.Header())
		defer pass.Leave(Failed) // counts only if next panics
		served := httpsnoop.CaptureMetrics(next, w, pass.request(r))
		ended := outcomeOfStatus(served.Code)
		if served.Code == http.StatusOK && served.Written == 0 && errors.Is(r.Context().Err(), context.DeadlineExceeded) {
			ended = Failed // as under http.TimeoutHandler, which answers in next's place
		}
		pass.Leave(outcomeOf(r.Context(), ended))
	})
}

// request copies r only if it must, since outer middleware may read what a ServeMux sets in it.
func (p Pass) request(r *http.Request) *http.Request {
	if p.reservation == nil {
		return r
	}
	return r.WithContext(p.Context(r.Context()))
}

func outcomeOfStatus(status int) Outcome {
	switch {
	case status >= http.StatusInternalServerError:
		return Failed
	case status == http.StatusTooManyRequests:
		return Throttled
	default:
		return Succeeded
	}
}

func refuse(w http.ResponseWriter, status ratelimit.Status, err error) {
	// A mistake in the setup is the operator's to read, in the log.
	code, body := http.StatusInternalServerError, ratelimit.Refusal{Code: "internal", Message: "the request's quota could not be checked"}
	refusal, named := errors.AsType[*client.Error](err)
	switch {
	case Refused(err):
		code = http.StatusTooManyRequests
	case errors.Is(err, client.ErrUnavailable):
		code = http.StatusServiceUnavailable
	case !named:
		code, body = http.StatusServiceUnavailable, ratelimit.Refusal{Code: "canceled", Message: "the request ended before its quota answered"}
	}
	if named && code != http.StatusInternalServerError {
		status.RetryAfter = refusal.RetryAfter
		body = ratelimit.NewRefusal(refusal.Code, refusal.Message, refusal.Limit, refusal.RetryAfter)
	}
	status.SetHeaders(w.Header())
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only when the client has gone
}

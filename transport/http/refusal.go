package http

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/refusal"
)

var statuses = map[refusal.Code]int{
	refusal.BadRequest:       http.StatusBadRequest,
	refusal.OverBurst:        http.StatusBadRequest,
	refusal.Unauthenticated:  http.StatusUnauthorized,
	refusal.PermissionDenied: http.StatusForbidden,
	refusal.NotFound:         http.StatusNotFound,
	refusal.LeaseExpired:     http.StatusGone,
	refusal.TooLarge:         http.StatusRequestEntityTooLarge,
	refusal.QuotaExceeded:    http.StatusTooManyRequests,
	refusal.BreakerOpen:      http.StatusTooManyRequests,
	refusal.StoreFull:        http.StatusInsufficientStorage,
	refusal.TempFull:         http.StatusInsufficientStorage,
	refusal.QueueFull:        http.StatusInsufficientStorage,
	refusal.DiskFull:         http.StatusInsufficientStorage,
	refusal.Unavailable:      http.StatusServiceUnavailable,
	refusal.Overloaded:       http.StatusServiceUnavailable,
	refusal.OutcomeUnknown:   http.StatusServiceUnavailable,
	refusal.Canceled:         http.StatusServiceUnavailable,
}

func refuse(w http.ResponseWriter, err error) {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		refused = refusal.New(refusal.Unavailable, "%v", err)
	}
	writeRefusal(w, cmp.Or(statuses[refused.Code], http.StatusInternalServerError), refused)
}

func writeRefusal(w http.ResponseWriter, status int, refused *refusal.Error) {
	ratelimit.Status{RetryAfter: refused.RetryAfter}.SetHeaders(w.Header())
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="sluice", charset="UTF-8"`)
	}
	writeJSON(w, status, ratelimit.NewRefusal(string(refused.Code), refused.Message, refused.Limit, refused.RetryAfter))
}

package http

import (
	"net/http"

	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/refusal"
)

func refuse(w http.ResponseWriter, err error) {
	refused := refusal.From(err)
	writeRefusal(w, refused.Code.Info().HTTP, refused)
}

func writeRefusal(w http.ResponseWriter, status int, refused *refusal.Error) {
	ratelimit.Status{RetryAfter: refused.RetryAfter}.SetHeaders(w.Header())
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="sluice", charset="UTF-8"`)
	}
	writeJSON(w, status, ratelimit.NewRefusal(string(refused.Code), refused.Message, refused.Limit, refused.RetryAfter))
}

package console

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/sluicemq/sluice/internal/refusal"
)

// titles heads the page of a refusal. Any other code means that the cluster cannot do it now.
var titles = map[refusal.Code]string{
	refusal.Unauthenticated:  "Log in",
	refusal.PermissionDenied: "Permission denied",
	refusal.NotFound:         "Not found",
	refusal.BadRequest:       "That is not possible",
	refusal.TooLarge:         "Too large",
	refusal.OutcomeUnknown:   "The outcome is unknown",
}

func (v *visit) refuse(err error) {
	refused := refusal.From(err)
	if refused.Code == refusal.Unauthenticated {
		v.w.Header().Set("WWW-Authenticate", `Basic realm="sluice", charset="UTF-8"`)
	}
	page := struct {
		frame
		Code          refusal.Code
		Message, Back string
	}{frame: frame{Title: cmp.Or(titles[refused.Code], "Not now"), User: v.user}, Code: refused.Code, Message: refused.Message}
	if v.caller != nil {
		page.May = v.caller.Abilities("")
	}
	if v.request.Method == http.MethodPost && v.name() != "" {
		if page.Back = queueURL(v.name()); strings.HasPrefix(v.request.URL.Path, Path+"quota") {
			page.Back = quotaURL(v.name())
		}
	}
	if err := v.render(refused.Code.Info().HTTP, "refusal.html", page); err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
	}
}

func notFound(v *visit) error {
	return refusal.New(refusal.NotFound, "the console has no page %.200q", v.request.URL.Path)
}

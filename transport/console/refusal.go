package console

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/sluicemq/sluice/internal/refusal"
)

// refusals says how each code is shown. Any other means that the cluster cannot do it now.
var refusals = map[refusal.Code]refusalKind{
	refusal.Unauthenticated:  {http.StatusUnauthorized, "Log in"},
	refusal.PermissionDenied: {http.StatusForbidden, "Permission denied"},
	refusal.NotFound:         {http.StatusNotFound, "Not found"},
	refusal.BadRequest:       {http.StatusBadRequest, "That is not possible"},
	refusal.TooLarge:         {http.StatusRequestEntityTooLarge, "Too large"},
	refusal.OutcomeUnknown:   {http.StatusServiceUnavailable, "The outcome is unknown"},
}

type refusalKind struct {
	status int
	title  string
}

func refusalOf(err error) *refusal.Error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused
	}
	return refusal.New(refusal.Unavailable, "%v", err)
}

func (v *visit) refuse(err error) {
	refused := refusalOf(err)
	kind := cmp.Or(refusals[refused.Code], refusalKind{http.StatusServiceUnavailable, "Not now"})
	if refused.Code == refusal.Unauthenticated {
		v.w.Header().Set("WWW-Authenticate", `Basic realm="sluice", charset="UTF-8"`)
	}
	page := struct {
		frame
		Code          refusal.Code
		Message, Back string
	}{frame: frame{Title: kind.title, User: v.user}, Code: refused.Code, Message: refused.Message}
	if v.request.Method == http.MethodPost && v.name() != "" {
		if page.Back = queueURL(v.name()); v.request.URL.Path == Path+"quota" {
			page.Back = quotaURL(v.name())
		}
	}
	if err := v.render(kind.status, "refusal.html", page); err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
	}
}

func notFound(v *visit) error {
	return refusal.New(refusal.NotFound, "the console has no page %.200q", v.request.URL.Path)
}

package console

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	visitTimeout = 30 * time.Second
	maxFormBytes = 256 << 10
)

// visit is one request for a page, or one submitted form.
type visit struct {
	ctx     context.Context
	w       http.ResponseWriter
	request *http.Request
	caller  *admin.Caller
	// user is who has logged in, if anyone.
	user string
}

func handler(node *admin.Service, serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), visitTimeout)
		defer cancel()
		v := &visit{ctx: ctx, w: w, request: r}
		err := v.begin(node)
		if err == nil {
			err = serve(v)
		}
		if err != nil {
			v.refuse(err)
		}
	}
}

func (v *visit) begin(node *admin.Service) (err error) {
	r := v.request
	user, password, _ := r.BasicAuth()
	if v.caller, err = node.As(v.ctx, auth.Login{User: user, Password: password, Protocol: "console", Remote: r.RemoteAddr}); err != nil {
		return err
	}
	v.user, r.Body = user, http.MaxBytesReader(v.w, r.Body, maxFormBytes)
	if err := r.ParseForm(); err != nil {
		return refusal.New(refusal.BadRequest, "the request cannot be read: %v; a form may have %d KiB", err, maxFormBytes>>10)
	}
	return nil
}

func (v *visit) field(name string) string { return v.request.Form.Get(name) }

// name is that of the queue or quota. It travels in the query, where no slash or dot is special.
func (v *visit) name() string { return v.field("name") }

// frame is what surrounds the content of every page.
type frame struct {
	Title   string
	Section string
	User    string
	Notice  string
	// Partial makes a warning of the notice.
	Partial bool
	// May decides which controls are offered.
	May admin.Abilities
	// Live pages keep themselves up to date.
	Live bool
}

func (v *visit) frame(title, section string) frame {
	f := v.stillFrame(title, section)
	f.Live = v.request.Method == http.MethodGet
	return f
}

// stillFrame is for a page that does not update itself.
func (v *visit) stillFrame(title, section string) frame {
	f := frame{Title: title, Section: section, User: v.user, May: v.caller.Abilities(v.name())}
	f.Notice, f.Partial = v.notice()
	return f
}

// render sends nothing unless the whole page could be made.
func (v *visit) render(status int, name string, page any) error {
	var html bytes.Buffer
	if err := pages.ExecuteTemplate(&html, name, page); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // fails only when the browser has gone
	return nil
}

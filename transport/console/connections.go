package console

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/refusal"
)

func listConnections(v *visit) (err error) {
	var page struct {
		frame
		Query                admin.ConnectionQuery
		Found                admin.ConnectionPage
		Problem, First, Next string
	}
	page.frame = v.stillFrame("Connections", "connections") // a row must not move under its Close button
	trimmed := func(name string) string { return strings.TrimSpace(v.field(name)) }
	q := admin.ConnectionQuery{Node: trimmed("node"), User: trimmed("user"), Queue: trimmed("queue"), After: v.field("after"), Limit: pageLength}
	page.Query = q
	page.Found, err = v.caller.Connections().Find(v.ctx, q)
	if code := refusal.CodeOf(err); code == refusal.BadRequest || code == refusal.NotFound {
		page.Problem = refusal.From(err).Message
		return v.render(code.Info().HTTP, "connections.html", page)
	} else if err != nil {
		return err
	}
	from := func(after string) string {
		return "?" + url.Values{"node": {q.Node}, "user": {q.User}, "queue": {q.Queue}, "after": {after}}.Encode()
	}
	if q.After != "" {
		page.First = from("")
	}
	if page.Found.Next != "" {
		page.Next = from(page.Found.Next)
	}
	return v.render(http.StatusOK, "connections.html", page)
}

func closeConnection(v *visit) error {
	closed, err := v.caller.Connections().Close(v.ctx, v.field("id"))
	return v.done(Path+"connections?after=", "close", int64(closed.Unacked), err)
}

package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/search"
)

type messagePage struct {
	frame
	Copies []messageCopy
	// Namesake is a queue whose name is the id that was searched for.
	Namesake string
}

// messageCopy is a message in one queue. A topic's message may be in many.
type messageCopy struct {
	messageRow
	HeldBack []admin.Barrier
	// Repeat says that an earlier copy has the same content.
	Repeat bool
}

// messagePage puts first the copies in the queue that the visitor comes from.
func (v *visit) messagePage(id string) (*messagePage, error) {
	found, err := v.caller.Messages().Show(v.ctx, id)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(found, func(m admin.FoundMessage) bool { return m.Queue == v.name() }); i > 0 {
		found = slices.Concat(found[i:], found[:i])
	}
	page := &messagePage{frame: v.stillFrame("Message "+visible(id), "queues")}
	for i := range found {
		m := &found[i]
		page.Copies = append(page.Copies, messageCopy{
			rowOf(m.Queue, &m.PeekedMessage, v.caller.Abilities(m.Queue), ""), m.HeldBack,
			slices.ContainsFunc(page.Copies, func(c messageCopy) bool { return c.ID == m.ID }),
		})
	}
	return page, nil
}

func showMessage(v *visit) error {
	page, err := v.messagePage(strings.TrimSpace(v.field("id")))
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "message.html", page)
}

// find serves the search box. What is neither a message's id nor a queue's name is taken as part of a name.
func find(v *visit) error {
	text := strings.TrimSpace(v.field("q"))
	_, notQueue := v.caller.Queues().Get(v.ctx, text)
	similar := Path + "queues?search=" + url.QueryEscape(text)
	if _, _, notID := search.ParseID(text); notID == nil {
		page, err := v.messagePage(text)
		switch code := refusal.CodeOf(err); {
		case err == nil:
			if notQueue == nil {
				page.Namesake = text
			}
			return v.render(http.StatusOK, "message.html", page)
		case code != refusal.NotFound && code != refusal.PermissionDenied:
			return err
		case notQueue != nil:
			return v.render(code.Info().HTTP, "unfound.html", struct {
				frame
				Why, Similar string
			}{v.stillFrame("No message found", ""), refusal.From(err).Message, similar})
		}
	}
	if notQueue == nil {
		return v.redirect(queueURL(text))
	}
	return v.redirect(similar)
}

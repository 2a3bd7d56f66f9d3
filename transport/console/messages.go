package console

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

type messagesPage struct {
	queueFrame
	Filter fsm.Filter
	// Problem is why the filter was not accepted.
	Problem     string
	Rows        []messageRow
	DeadLetters admin.DeadLetters
	// All has the actions on all that match.
	All offer
	// Here is the query of this page, to come back to. First and Next are links, or empty.
	Here, First, Next string
}

// messageRow is a message with what may be done to it.
type messageRow struct {
	admin.PeekedMessage
	Queue string
	// Pick stands for it in a selection.
	Pick  string
	Offer offer
}

// offer has a link to the question before each action that is of use, and empty text for the others.
type offer struct{ Retry, Replay, Move, Delete string }

func offerFor(name string, f fsm.Filter, redrivable bool, back string) offer {
	ask := func(verb fsm.OperationVerb) string {
		query := filterQuery(f)
		query.Set("verb", verb.String())
		if back != "" {
			query.Set("back", back)
		}
		return link("queue/confirm", name, query)
	}
	o := offer{Delete: ask(fsm.PurgeEach)}
	if f.State == queue.Acked {
		o.Replay = ask(fsm.ReplayEach)
		return o
	}
	if o.Move = ask(fsm.MoveEach); redrivable {
		o.Retry = ask(fsm.RedriveEach)
	}
	return o
}

func rowOf(name string, m *admin.PeekedMessage, may admin.Abilities, back string) messageRow {
	row := messageRow{PeekedMessage: *m, Queue: name}
	if f := filterFor(m); may.Manage {
		row.Pick, row.Offer = filterQuery(f).Encode(), offerFor(name, f, m.Origin != "", back)
	}
	return row
}

func (p *messagesPage) Filtered() bool { return p.Filter != fsm.Filter{} }

func (p *messagesPage) States() []queue.State { return queue.States() }

func browseMessages(v *visit) (err error) {
	page, after := &messagesPage{Filter: readFilter(v.request.Form)}, v.field("after")
	if page.queueFrame, err = v.queueFrame("messages"); err != nil {
		return err
	}
	page.Live = false // rows must not move while they are read
	onePage := page.Filter
	onePage.Count = pageLength
	peeked, err := v.caller.Messages().Peek(v.ctx, v.name(), onePage, after)
	switch code := refusal.CodeOf(err); {
	case code == refusal.BadRequest:
		page.Problem = refusal.From(err).Message
		return v.render(http.StatusBadRequest, "messages.html", page)
	case err != nil && code != refusal.NotFound: // a queue that has only settings so far is not found
		return err
	}
	page.fill(&peeked, after)
	if after == "" && !page.Filtered() && (page.Dead || slices.ContainsFunc(page.Rows, func(r messageRow) bool { return r.Dead })) {
		if page.DeadLetters, err = v.caller.Messages().DeadLetters(v.ctx, v.name()); err != nil {
			return err
		}
	}
	return v.render(http.StatusOK, "messages.html", page)
}

func (p *messagesPage) fill(peeked *admin.Page, after string) {
	name := p.Queue.Name
	from := func(position string) url.Values {
		query := filterQuery(p.Filter)
		query.Set("after", position)
		return query
	}
	p.Here = from(after).Encode()
	if after != "" {
		p.First = link("queue/messages", name, filterQuery(p.Filter))
	}
	if peeked.Next != "" {
		p.Next = link("queue/messages", name, from(peeked.Next))
	}
	redrivable := p.Dead
	for i := range peeked.Messages {
		p.Rows = append(p.Rows, rowOf(name, &peeked.Messages[i], p.May, p.Here))
		redrivable = redrivable || peeked.Messages[i].Origin != ""
	}
	if p.May.Manage {
		p.All = offerFor(name, p.Filter, redrivable, from("").Encode())
	}
}

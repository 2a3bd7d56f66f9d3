package console

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// readFilter takes an empty field as not set. A key is not trimmed, as spaces may be part of it.
func readFilter(form url.Values) fsm.Filter {
	trimmed := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	return fsm.Filter{
		ID: trimmed("id"), Key: queue.Key(form.Get("key")), Where: trimmed("where"),
		State: queue.State(trimmed("state")), Origin: destination.Name(trimmed("origin")),
	}
}

// filterQuery is how a filter travels. In a hidden field, the browser would alter a key's line breaks.
func filterQuery(f fsm.Filter) url.Values {
	query := url.Values{}
	for _, v := range f.Values() {
		query.Set(v.Name, v.Text)
	}
	return query
}

// filterFor chooses one message. The origin tells apart the copies of a topic's message, which share an id.
func filterFor(m *admin.PeekedMessage) fsm.Filter {
	f := fsm.Filter{ID: strconv.FormatUint(m.ID, 10), Origin: destination.Name(m.Origin)}
	if m.State == queue.Acked {
		f.State = queue.Acked
	}
	return f
}

// link leads to a page about a queue.
func link(page, name string, query url.Values) string {
	address := Path + page + "?name=" + url.QueryEscape(name)
	if len(query) > 0 {
		address += "&" + query.Encode()
	}
	return address
}

func messagesURL(name, field, value string) string {
	return link("queue/messages", name, url.Values{field: {value}})
}

// groupURL lists a group of dead letters, where they can be retried, moved or deleted together.
func groupURL(name string, g admin.DeadGroup) string {
	where := "dlqDeliveryFailureCause = '" + strings.ReplaceAll(g.Reason, "'", "''") + "'"
	return link("queue/messages", name, filterQuery(fsm.Filter{Origin: destination.Name(g.Origin), Where: where}))
}

func messageURL(name string, id uint64) string {
	return link("message", name, url.Values{"id": {strconv.FormatUint(id, 10)}})
}

func keyURL(name, key string) string { return link("key", name, url.Values{"key": {key}}) }

func operationURL(id string) string { return Path + "operation?id=" + url.QueryEscape(id) }

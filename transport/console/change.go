package console

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// A change that takes longer than changeWait is followed on its own page. Each message of a selection is
// an operation of its own, and the next begins only when it has ended.
const changeWait, pickWait = 2 * time.Second, 10 * time.Second

// changeFields are all that a change may have. A mistyped filter must not widen it to the whole queue.
var changeFields = []string{"name", "verb", "id", "key", "where", "state", "origin", "selection", "pick", "to", "meant", "expired", "operation", "back"}

// change is a purge, a redrive, a move or a replay, of what one filter chooses or of a selection.
type change struct {
	*visit
	verb      fsm.OperationVerb
	filters   []fsm.Filter
	selection bool
}

func (v *visit) readChange(verb fsm.OperationVerb) (*change, error) {
	form := v.request.Form
	for name := range form {
		if !slices.Contains(changeFields, name) {
			return nil, refusal.New(refusal.BadRequest, "a %v has no field %.80q; choose messages by id, key, where, state or origin", verb, name)
		}
	}
	c := &change{visit: v, verb: verb, selection: form.Has("selection") || form.Has("pick")}
	if !c.selection {
		c.filters = []fsm.Filter{readFilter(form)}
		return c, nil
	}
	if n := len(form["pick"]); n == 0 || n > pageLength {
		return nil, refusal.New(refusal.BadRequest, "%d messages are selected; go back and tick from 1 to %d", n, pageLength)
	}
	for _, pick := range form["pick"] {
		query, err := url.ParseQuery(pick)
		f := readFilter(query)
		if err != nil || f.ID == "" {
			return nil, refusal.New(refusal.BadRequest, "%.80q selects no message; go back and tick them again", pick)
		}
		c.filters = append(c.filters, f)
	}
	return c, nil
}

func (c *change) whole() bool { return c.filters[0] == fsm.Filter{} }

// order is the request for one of the filters. To retry an acked message is to replay it.
func (c *change) order(f fsm.Filter) admin.Change {
	if c.verb == fsm.RedriveEach && f.State == queue.Acked {
		return admin.Change{Verb: fsm.ReplayEach, Filter: f}
	}
	return admin.Change{Verb: c.verb, Filter: f}
}

// back is the list that the visitor came from. It is built anew, so that it can lead nowhere else.
func (c *change) back() string {
	switch f := c.filters[0]; {
	case c.field("back") != "":
		from, _ := url.ParseQuery(c.field("back")) // what can be read will do
		query := filterQuery(readFilter(from))
		query.Set("after", from.Get("after"))
		return link("queue/messages", c.name(), query)
	case c.whole():
		return queueURL(c.name())
	case f == fsm.Filter{Key: f.Key}:
		return keyURL(c.name(), string(f.Key))
	}
	return link("queue/messages", c.name(), nil)
}

type confirmPage struct {
	frame
	Queue  string
	Count  tally
	Filter []fsm.Value
	Picked []fsm.Filter
	// Whole says that there is no filter, and Everything that the filter leaves out nothing.
	Whole, Everything bool
	// Open says that more may match by the time that it is confirmed.
	Open         bool
	Action, Back string
	To, Problem  string
}

func confirm(v *visit) error {
	for _, verb := range []fsm.OperationVerb{fsm.PurgeEach, fsm.RedriveEach, fsm.MoveEach, fsm.ReplayEach} {
		if verb.String() == v.field("verb") {
			c, err := v.readChange(verb)
			if err != nil {
				return err
			}
			return c.ask(http.StatusOK, "")
		}
	}
	return refusal.New(refusal.BadRequest, "%.40q is no action; use purge, redrive, move or replay", v.field("verb"))
}

// ask shows what a dry run counts.
func (c *change) ask(status int, problem string) error {
	page := &confirmPage{
		frame: c.stillFrame("Confirm", "queues"), Queue: c.name(), Count: tally{Verb: c.verb.String()},
		Whole: c.whole(), Open: c.filters[0].ID == "", Back: c.back(), To: c.field("to"), Problem: problem,
	}
	for _, f := range c.filters {
		request := c.order(f)
		if request.DryRun = true; c.verb == fsm.MoveEach { // it has no target yet, and takes what a purge would
			request.Verb = fsm.PurgeEach
		}
		info, err := c.caller.Messages().Change(c.ctx, c.name(), request)
		if err != nil {
			return err
		}
		page.Everything = page.Open && info.Total > 0 && info.Matched+info.Forgotten >= info.Total
		if c.verb == fsm.MoveEach {
			info.Forgotten = 0
		}
		page.Count.add(&info)
	}
	if c.selection {
		page.Picked = c.filters
	} else {
		page.Filter = c.filters[0].Values()
	}
	query := maps.Clone(c.request.Form)
	for _, name := range []string{"name", "verb", "to", "expired"} {
		query.Del(name)
	}
	query.Set("operation", rand.Text()[:12]) // so a form that is sent twice starts one operation
	page.Action = link("queue/"+c.verb.String(), c.name(), query)
	return c.render(status, "confirm.html", page)
}

func carryOut(verb fsm.OperationVerb) func(*visit) error {
	return func(v *visit) error {
		c, err := v.readChange(verb)
		if err != nil {
			return err
		}
		return c.run()
	}
}

func (c *change) run() error {
	if to := strings.TrimSpace(c.field("to")); to != c.field("meant") {
		if guess := c.caller.Queues().Guess(to); guess != "" {
			c.request.Form.Set("meant", to)
			return c.ask(http.StatusConflict, fmt.Sprintf("There is no queue %q; %s To make it, press Move again.", to, guess))
		}
	}
	sum := tally{Verb: c.verb.String()}
	for i := range c.filters {
		info, err := c.start(i)
		switch code := refusal.CodeOf(err); {
		case err != nil && i > 0:
			sum.Untried = int64(len(c.filters) - i - 1)
			return refusal.New(refusal.From(err).Code, "%s The next failed: %s", sum.Report(), refusal.From(err).Message)
		case c.verb == fsm.MoveEach && (code == refusal.BadRequest || code == refusal.PermissionDenied):
			return c.ask(code.Info().HTTP, refusal.From(err).Message)
		case err != nil:
			return err
		case info.State != "done" && c.selection:
			sum.Untried = int64(len(c.filters) - i - 1)
			return c.redirect(operationURL(info.Operation) + "&" + sum.query())
		case info.State != "done":
			return c.redirect(operationURL(info.Operation))
		}
		sum.add(&info)
	}
	return c.redirect(c.back() + "&" + sum.query())
}

func (c *change) start(i int) (admin.OperationInfo, error) {
	request := c.order(c.filters[i])
	request.To, request.Filter.Expired = strings.TrimSpace(c.field("to")), c.field("expired") != ""
	if request.Wait = changeWait; c.selection {
		request.Wait = pickWait
	}
	if request.Operation = c.field("operation"); request.Operation != "" && c.selection {
		request.Operation += fmt.Sprint("-", i+1)
	}
	return c.caller.Messages().Change(c.ctx, c.name(), request)
}

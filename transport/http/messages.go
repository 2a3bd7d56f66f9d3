package http

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

const defaultPeek = 10

var (
	filterQuery = []string{"id", "key", "where", "state", "origin", "since", "limit"}
	peekQuery   = slices.Concat(filterQuery, []string{"after"})
	purgeQuery  = slices.Concat(filterQuery, []string{"dry_run", "operation", "wait"})
	returnQuery = slices.Concat(purgeQuery, []string{"expired"})
	moveQuery   = slices.Concat(returnQuery, []string{"to"})
)

// filter refuses an empty value. That is most often a variable that was not set, and would choose every message.
func (q *query) filter() fsm.Filter {
	for _, name := range filterQuery {
		if q.Has(name) && strings.TrimSpace(q.Get(name)) == "" && (name != "key" || q.Get(name) == "") {
			q.fail(name, errors.New("it is empty; give it a value, or leave it out to choose all messages"))
		}
	}
	f := fsm.Filter{
		ID: strings.TrimSpace(q.Get("id")), Key: queue.Key(q.Get("key")), Where: q.Get("where"), State: queue.State(q.Get("state")),
		Origin: destination.Name(q.Get("origin")), Since: q.duration("since", limits.MaxDuration), Expired: q.flag("expired"),
	}
	if q.Has("since") && f.Since == 0 {
		q.fail("since", errors.New("it cannot be 0; use a duration such as 24h"))
	}
	return f
}

func peek(c *call) error {
	f := c.query.filter()
	if f.Count = c.query.integer("limit", defaultPeek, 1, admin.MaxPeek); c.query.err != nil {
		return c.query.err
	}
	page, err := c.caller.Messages().Peek(c.ctx, c.name(), f, c.query.Get("after"))
	if page.Next != "" && err == nil {
		c.linkNext("after", page.Next)
		page.Messages[len(page.Messages)-1].Next = page.Next
	}
	return c.answer(page.Messages, err)
}

func showMessage(c *call) error {
	return c.answer(c.caller.Messages().Show(c.ctx, c.request.PathValue("id")))
}

// changeDocument has the count under the route's own word too.
type changeDocument struct {
	Purged   *int64 `json:"purged,omitempty"`
	Redriven *int64 `json:"redriven,omitempty"`
	Moved    *int64 `json:"moved,omitempty"`
	Replayed *int64 `json:"replayed,omitempty"`
	admin.OperationInfo
}

// change serves a purge, a redrive, a move or a replay.
func change(verb fsm.OperationVerb) func(*call) error {
	return func(c *call) error {
		q := c.query
		asked := admin.Change{Verb: verb, Filter: q.filter(), To: q.Get("to"), DryRun: q.flag("dry_run"), Operation: q.Get("operation"), Wait: maxWait}
		if asked.Filter.Count = q.integer("limit", 0, 1, math.MaxInt64); q.Has("wait") {
			asked.Wait = q.duration("wait", maxWait)
		}
		if q.err != nil {
			return q.err
		}
		info, err := c.caller.Messages().Change(c.ctx, c.name(), asked)
		if err = cmp.Or(err, info.Err()); err != nil {
			return err
		}
		document, status := changeDocument{OperationInfo: info}, http.StatusOK
		*[...]**int64{
			fsm.PurgeEach: &document.Purged, fsm.RedriveEach: &document.Redriven, fsm.MoveEach: &document.Moved, fsm.ReplayEach: &document.Replayed,
		}[verb] = &info.Done
		if info.Running() {
			status = http.StatusAccepted
		}
		writeJSON(c.w, status, document)
		return nil
	}
}

func listOperations(c *call) error { return c.answer(c.caller.Messages().Operations(c.ctx)) }

func showOperation(c *call) error {
	wait := c.query.duration("wait", maxWait)
	if c.query.err != nil {
		return c.query.err
	}
	return c.answer(c.caller.Messages().Operation(c.ctx, c.name(), wait))
}

func cancelOperation(c *call) error { return c.answer(c.caller.Messages().Cancel(c.ctx, c.name())) }

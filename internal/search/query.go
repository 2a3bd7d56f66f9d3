package search

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/selector"
	"github.com/sluicemq/sluice/queue"
)

// Query is a filter that has been checked. It is safe for concurrent use.
type Query struct {
	Queue  destination.Name
	scope  queue.Scope
	origin destination.Name
	// These two are tested on a message's content.
	jmsID     string
	condition *selector.Selector
}

// Compile makes the query for a filter. The states count if the filter names none, and now is where its Since ends.
func Compile(name destination.Name, f *fsm.Filter, states []queue.State, now sat.Time) (*Query, error) {
	if err := check(f); err != nil {
		return nil, err
	}
	q := &Query{Queue: name, scope: queue.Scope{States: states}, origin: f.Origin}
	if f.State != "" {
		q.scope.States = []queue.State{f.State}
	}
	if f.Key != "" {
		q.scope.Key = new(f.Key)
	}
	if f.Since > 0 {
		q.scope.From = sat.At(max(now.Nanos()-int64(f.Since), 1))
	}
	var err error
	if f.Where != "" {
		// Headers of the native protocol are all text, and amount > 100 must hold for those too.
		if q.condition, err = selector.Parse(f.Where, selector.Loose); err == nil {
			err = selector.CheckHyphens(f.Where)
		}
		if err != nil {
			return nil, refusal.Invalid(err)
		}
	}
	if f.ID != "" {
		q.scope.ID, q.jmsID, err = ParseID(f.ID)
	}
	return q, err
}

func check(f *fsm.Filter) error {
	switch {
	case f.State != "" && !slices.Contains(queue.States(), f.State):
		return refusal.New(refusal.BadRequest, "%.40q is no state; use ready, delayed, unacked or acked", f.State)
	case len(f.Key) > message.MaxKey || len(f.ID) > message.MaxKey:
		return refusal.New(refusal.BadRequest, "no message has an id or a key of more than %d bytes; check what you pasted", message.MaxKey)
	case f.Count < 0 || f.Since < 0:
		return refusal.New(refusal.BadRequest, "a filter's count and its time cannot be negative; leave them out to choose all")
	case len(f.Origin) > 4*destination.MaxLength:
		return refusal.New(refusal.BadRequest, "the origin %.40q... is too long; give the name of a queue", f.Origin)
	case f.Origin.IsPattern() && !f.Origin.IsSubscription():
		return refusal.New(refusal.BadRequest, "the origin %.80q is a pattern; give the name of one queue", f.Origin)
	}
	return nil
}

// ParseID reads a message's number, or else a JMSMessageID that does not tell the number.
func ParseID(id string) (number uint64, jmsID string, err error) {
	number, native := jmsmodel.NativeID(id)
	if !native {
		if number, err = strconv.ParseUint(id, 10, 64); err != nil && strings.Contains(id, ":") {
			return 0, id, nil
		}
	}
	if err != nil || number == 0 {
		return 0, "", refusal.New(refusal.BadRequest, "%.80q is no message id; give the number that a publish answers with, or a JMSMessageID", id)
	}
	return number, "", nil
}

// Within is the query for those of its states that are among these.
func (q *Query) Within(states ...queue.State) *Query {
	narrow := *q
	narrow.scope.States = slices.DeleteFunc(states, func(s queue.State) bool { return !slices.Contains(q.scope.States, s) })
	return &narrow
}

// MayMatch reports whether a message passes all of the filter that needs no content.
func (q *Query) MayMatch(h *queue.Held) bool {
	return q.scope.Has(h) && (q.origin == "" || q.origin == h.Ref.Origin())
}

// ReadsContent reports whether MayMatch is not the whole test.
func (q *Query) ReadsContent() bool { return q.jmsID != "" || q.condition != nil }

func (q *Query) matches(d *message.Delivery) bool {
	return (q.jmsID == "" || jmsmodel.HasID(d, q.jmsID)) && (q.condition == nil || q.condition.Matches(jmsmodel.Fields(d, q.Queue)))
}

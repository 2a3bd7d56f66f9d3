package http

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/limits"
)

type publishedDocument struct {
	ID        uint64 `json:"id"`
	Duplicate bool   `json:"duplicate,omitempty"`
}

func publishToQueue(c *call) error { return publish(c, false) }

func publishToTopic(c *call) error { return publish(c, true) }

func publish(c *call, topic bool) (err error) {
	q := c.query
	m := message.Message{
		To:            destination.Name(c.name()),
		Topic:         topic,
		Key:           q.Get("key"),
		Headers:       headers(q),
		Priority:      int(q.integer("priority", message.DefaultPriority, 0, 9)),
		Delay:         q.duration("delay", limits.MaxDuration),
		TTL:           q.duration("ttl", limits.MaxDuration),
		DedupID:       q.Get("dedup_id"),
		NonPersistent: q.flag("non_persistent"),
	}
	due := q.instant("at")
	if q.Has("at") && q.Has("delay") {
		q.fail("at", errors.New("delay is given too; use one of them"))
	}
	if err := m.CheckDue(due, time.Now()); q.Has("at") && err != nil {
		q.fail("at", err)
	}
	if q.err != nil {
		return q.err
	}
	if m.Body, err = c.body("message", c.node.Broker().MaxMessage()); err != nil {
		return err
	}
	if q.Has("at") {
		m.HoldUntil(due, time.Now()) // only now, as the body may have been slow
	}
	reply, err := c.caller.Publish(c.ctx, m)
	if err != nil {
		return err
	}
	writeJSON(c.w, http.StatusCreated, publishedDocument{ID: reply.ID, Duplicate: reply.Duplicate})
	return nil
}

// headers come in the query because HTTP's own lose the case of their names.
func headers(q *query) (all []message.Header) {
	for _, pair := range q.Values["header"] {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			q.fail("header", fmt.Errorf("%.40q is not a name and a value; write header=NAME=VALUE", pair))
		}
		all = append(all, message.Header{Name: name, Value: value})
	}
	return all
}

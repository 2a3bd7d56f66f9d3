package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

// call is a request outside any producer or consumer: one frame and its reply.
type call struct {
	link *link
	id   uint64
	// done is closed when reply or loss is set.
	done  chan struct{}
	reply wire.Reply
	loss  error

	// waits says that the node may keep it waiting, and heldBy what for.
	waits  bool
	heldBy *Error
	// abandoned says that nobody will read the reply.
	abandoned bool
}

// place sends a frame once there is a link. build is given the frame's id.
func (c *Client) place(ctx context.Context, waits bool, build func(id uint64) wire.Frame) (*call, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		c.mu.Lock()
		l, down, changed := c.route(), c.down, c.changed
		if l != nil {
			defer c.mu.Unlock()
			return l.call(waits, build), nil
		}
		c.mu.Unlock()
		if down != nil {
			return nil, down
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (l *link) call(waits bool, build func(id uint64) wire.Frame) *call {
	r := &call{link: l, done: make(chan struct{}), waits: waits}
	r.id = l.expect(r)
	l.send(build(r.id))
	return r
}

func (r *call) replied(f *wire.Reply) {
	r.reply = *f
	close(r.done)
	switch {
	case f.Permit == 0:
	case r.abandoned:
		r.link.send(&wire.Release{Permit: f.Permit, Abandoned: true})
	case !f.Detached:
		r.link.permits++
	}
}

func (r *call) lost(cause error) {
	r.loss = cause
	close(r.done)
}

func (r *call) blocked(cause *Error) {
	if !r.abandoned {
		r.heldBy = cause
	}
}

func (r *call) parked() bool { return r.waits }

// wait returns nil when there is a reply that is no refusal.
func (r *call) wait(ctx context.Context) error {
	select {
	case <-r.done:
	case <-ctx.Done():
		return refuse(refusal.OutcomeUnknown, "%v before the node answered, so the outcome is unknown", ctx.Err()).because(ctx.Err())
	}
	if r.loss != nil {
		return refuse(refusal.OutcomeUnknown, "the request was sent and its outcome is unknown: %v", r.loss)
	}
	if r.reply.Code != "" {
		return refusalOf(r.reply.Refusal)
	}
	return nil
}

// Do calls a route of the HTTP API over this connection, and returns the body of a 2xx
// answer. Any other becomes an [Error]. Only a GET is asked again after a failover.
func (c *Client) Do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	if route, _, _ := strings.Cut(path, "?"); strings.HasPrefix(route, "/v1/") && strings.Contains(route+"/", "//") {
		return nil, refuse(refusal.BadRequest, "%s %.200s: a name or an id is empty; give one", method, route)
	}
	for {
		r, err := c.place(ctx, false, func(id uint64) wire.Frame {
			return &wire.Request{ID: id, Method: method, Path: path, Body: body}
		})
		if err != nil {
			return nil, err
		}
		switch err := r.wait(ctx); {
		case err == nil && r.reply.Status/100 == 2:
			return r.reply.Body, nil
		case err == nil:
			return nil, apiError(method, path, &r.reply)
		case errors.Is(err, ErrOverloaded):
			_ = sleep(ctx, max(r.reply.RetryAfter, minPause))
		case ctx.Err() != nil || r.loss == nil || method != http.MethodGet:
			return nil, err
		}
	}
}

func apiError(method, path string, reply *wire.Reply) *Error {
	var document struct {
		Code       string `json:"code"`
		Message    string `json:"message"`
		Limit      string `json:"limit"`
		RetryAfter int64  `json:"retry_after_ms"`
	}
	if json.Unmarshal(reply.Body, &document) != nil || document.Code == "" {
		code := refusal.BadRequest
		if reply.Status == http.StatusNotFound {
			code = refusal.NotFound
		} else if reply.Status >= http.StatusInternalServerError {
			code = refusal.OutcomeUnknown
		}
		return refuse(code, "%s %s: the node answered %d %.200q", method, path, reply.Status, reply.Body)
	}
	return &Error{
		Code: document.Code, Message: document.Message, Limit: document.Limit,
		RetryAfter: time.Duration(document.RetryAfter) * time.Millisecond,
	}
}

// Unsubscribe deletes a durable subscription to a pattern of topics, and its messages.
func (c *Client) Unsubscribe(ctx context.Context, topic, durable string) error {
	r, err := c.place(ctx, false, func(id uint64) wire.Frame {
		return &wire.Unsubscribe{ID: id, From: topic, Durable: durable}
	})
	if err != nil {
		return err
	}
	return r.wait(ctx)
}

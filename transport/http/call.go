package http

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/broker/reassembly"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// call is one request on its way through a route.
type call struct {
	ctx     context.Context
	w       http.ResponseWriter
	request *http.Request
	query   *query
	node    *admin.Service
	// caller is nil on a public route.
	caller *admin.Caller
}

// name is the queue, topic or quota in the path.
func (c *call) name() string { return c.request.PathValue("name") }

// body reads the whole of what the request carries, which what names for a refusal.
func (c *call) body(what string, limit int) ([]byte, error) {
	tooLarge := func() error {
		return refusal.New(refusal.TooLarge, "the %s is larger than the %v that this node takes; send a smaller one", what, limits.Size(limit))
	}
	size := c.request.ContentLength
	switch {
	case size > int64(limit):
		return nil, tooLarge()
	case size < 0:
		size = int64(limit) + 1
	}
	body, err := c.read(int(size))
	switch {
	case refusal.CodeOf(err) != "":
		return nil, err
	case err != nil:
		return nil, refusal.New(refusal.BadRequest, "the %s did not arrive whole: %v; send it again, within %v", what, err, readTimeout)
	case len(body) > limit:
		return nil, tooLarge()
	}
	return body, nil
}

// read takes the node's memory for up to size bytes of the body, as they arrive.
func (c *call) read(size int) ([]byte, error) {
	// The body of a request frame has arrived, and holds that memory already.
	if c.request.GetBody != nil {
		return io.ReadAll(c.request.Body)
	}
	// A deadline cannot be set on a connection that has closed, whose reads fail anyway.
	control := http.NewResponseController(c.w)
	body, release, err := c.node.Broker().Frames().Read(c.ctx, reassembly.Sender{
		Reader:    c.request.Body,
		Interrupt: func() { _ = control.SetReadDeadline(time.Now()) },
		Patience:  readTimeout,
		Waited:    func(time.Duration) { _ = control.SetReadDeadline(time.Now().Add(readTimeout)) },
	}, size)
	if err == nil {
		release()
	}
	return body, err
}

// answer sends the result of a broker call, or passes on its error.
func (c *call) answer(document any, err error) error {
	if err == nil {
		writeJSON(c.w, http.StatusOK, document)
	}
	return err
}

// linkNext points to the next page, which is this request with a cursor.
func (c *call) linkNext(parameter, cursor string) {
	c.query.Set(parameter, cursor)
	c.w.Header().Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, c.request.URL.EscapedPath(), c.query.Encode()))
}

// done is the answer of a call that has nothing to report.
func (c *call) done(err error) error { return c.answer(struct{}{}, err) }

func writeJSON(w http.ResponseWriter, status int, document any) {
	writeHeader(w, status, "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // patterns have a >, and nosniff keeps this from being taken for a page
	_ = encoder.Encode(document) // fails only when the client has gone
}

func writeHeader(w http.ResponseWriter, status int, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
}

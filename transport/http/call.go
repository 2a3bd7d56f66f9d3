package http

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// smallBody is the most that is read without first asking the broker for the memory.
const smallBody = 64 << 10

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
	expected := c.request.ContentLength
	if expected > int64(limit) {
		return nil, tooLarge()
	}
	if expected < 0 {
		expected = int64(limit)
	}
	if expected > smallBody {
		release, err := c.node.Broker().AwaitMemory(c.ctx, int(expected))
		if err != nil {
			return nil, err
		}
		defer release()
	}

	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.request.Body, int64(limit)))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, refusal.New(refusal.BadRequest, "the %s did not arrive whole: %v; send it again, within %v", what, err, readTimeout)
	}
	return body, nil
}

// answer sends the result of a broker call, or passes on its error.
func (c *call) answer(document any, err error) error {
	if err == nil {
		writeJSON(c.w, http.StatusOK, document)
	}
	return err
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

package tcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/socket"
	"github.com/sluicemq/sluice/transport/wire"
)

const (
	// A connection may have maxConnRequests request frames unanswered; more are refused.
	// Of all connections' together, maxNodeRequests run at once and the others wait.
	maxConnRequests = 8
	maxNodeRequests = 64
	maxAnswer       = 64 << 20
	requestPause    = 10 * time.Millisecond
)

// request starts the loaded request frame.
func (c *conn) request() error {
	id, r, err := c.admitRequest()
	if err != nil {
		return err
	}
	if waits(r) { // that route reads no body, whose memory would be kept from others for the whole wait
		r.Body, r.GetBody = http.NoBody, nil
		c.socket.ReleaseMemory()
	}
	release := c.socket.DetachMemory()
	c.server.sockets.Go(func() {
		reply := c.server.callAPI(r)
		release()
		reply.ID = id
		out := wire.NewBuffer()
		defer out.Free()
		_ = c.socket.WriteFunc(func() []byte { // a failure hangs up, which the reader sees
			<-c.requests // before the client can see the reply and ask again
			out.Add(reply)
			return out.Bytes()
		})
	})
	return nil
}

func (c *conn) admitRequest() (uint64, *http.Request, error) {
	var f wire.Request
	if err := c.reader.Decode(&f); err != nil {
		return 0, nil, err
	}
	if c.server.API == nil {
		return 0, nil, refusal.New(refusal.NotFound, "this node serves no API on its client port")
	}
	if !strings.HasPrefix(f.Path, "/") {
		return 0, nil, fmt.Errorf("the path is %.40q; start it with a slash, as in /v1/queues", f.Path)
	}
	r, err := http.NewRequestWithContext(c.socket.Context(), f.Method, "http://localhost"+f.Path, bytes.NewReader(f.Body))
	if err != nil {
		return 0, nil, errors.New("the method or the path is not valid HTTP; percent-encode names in the path")
	}
	r.RemoteAddr, r.RequestURI = c.login.Remote, f.Path
	if c.login.User != "" || c.login.Password != "" {
		r.SetBasicAuth(c.login.User, c.login.Password)
	}

	select {
	case c.requests <- struct{}{}:
		return f.ID, r, nil
	default:
		return 0, nil, &refusal.Error{
			Code: refusal.Overloaded, RetryAfter: requestPause,
			Message: fmt.Sprintf("this connection has %d request frames unanswered; wait for one", maxConnRequests),
		}
	}
}

// finishRequests gives the request frames a moment to be answered after the session has ended,
// which one of them may have caused by changing its own user or removing this node.
func (c *conn) finishRequests() {
	ctx, cancel := context.WithTimeout(c.socket.Context(), socket.FarewellTimeout)
	defer cancel()
	for range maxConnRequests {
		select {
		case c.requests <- struct{}{}:
		case <-ctx.Done():
			return
		}
	}
}

// waits reports whether a request may wait for a quota.
func waits(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/acquire") && r.URL.Query().Has("wait")
}

func (s *Server) callAPI(r *http.Request) (reply *wire.Reply) {
	// One that waits for a quota does no work meanwhile, and must not keep operators out.
	if !waits(r) {
		select {
		case s.apiSlots <- struct{}{}:
			defer func() { <-s.apiSlots }()
		case <-r.Context().Done():
			return &wire.Reply{Refusal: wire.Refusal{Code: refusal.Canceled, Message: "the connection is closing"}}
		}
	}
	// As in net/http, a route's panic ends its request and not the node.
	defer func() {
		if panicked := recover(); panicked != nil {
			s.log().Error("an API route failed", "path", r.URL.Path, "panic", panicked, "stack", string(debug.Stack()))
			reply = &wire.Reply{Refusal: wire.Refusal{Code: refusal.OutcomeUnknown, Message: "the route failed; see the node's log"}}
		}
	}()
	a := &answer{header: http.Header{}}
	s.API.ServeHTTP(a, r)
	if a.tooLarge {
		return &wire.Reply{Refusal: refusalFrame(errAnswerTooLarge)}
	}
	return &wire.Reply{Status: cmp.Or(a.status, http.StatusOK), Body: a.body}
}

var errAnswerTooLarge = refusal.New(refusal.TooLarge, "the answer is over %d bytes; ask for less, or use the HTTP port", maxAnswer)

// answer is an http.ResponseWriter that keeps a bounded body.
type answer struct {
	header   http.Header
	status   int
	body     []byte
	tooLarge bool
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = cmp.Or(a.status, status) }

func (a *answer) Write(p []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	if a.tooLarge = a.tooLarge || len(a.body)+len(p) > maxAnswer; a.tooLarge {
		return 0, errAnswerTooLarge
	}
	a.body = append(a.body, p...)
	return len(p), nil
}

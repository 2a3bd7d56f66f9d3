package middleware

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
)

// Transport sends the requests that the quotas admit through base, or through
// http.DefaultTransport if that is nil. The others fail with the refusal, unsent. key picks
// the counter, and may be nil.
//
// A permit is held until the response's body has been read or closed, and one with an estimate
// until it is closed. A network error or a status from 500 up counts as a failure.
func (g *Guard) Transport(base http.RoundTripper, key func(*http.Request) string) http.RoundTripper {
	if base == nil {
		base = http.DefaultTransport
	}
	return &transport{g, base, key}
}

type transport struct {
	guard *Guard
	base  http.RoundTripper
	key   func(*http.Request) string
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	pass, err := t.guard.EnterWith(r.Context(), r, keyOf(t.key, r), t.guard.cost(r))
	if err != nil {
		if r.Body != nil {
			r.Body.Close() // a RoundTripper must, whatever happens
		}
		return nil, err
	}
	r = pass.request(r)
	response, err := t.base.RoundTrip(r)
	if err != nil {
		pass.Leave(outcomeOf(r.Context(), Failed))
		return nil, err
	}
	if pass.reservation != nil {
		response.Request, response.Body = cmp.Or(response.Request, r), cmp.Or(response.Body, io.ReadCloser(http.NoBody))
	}

	outcome := outcomeOfStatus(response.StatusCode)
	held := &heldBody{ReadCloser: response.Body, request: r, pass: pass, outcome: outcome}
	switch upgraded, writable := response.Body.(io.Writer); {
	case pass.reservation == nil && (response.Body == nil || response.Body == http.NoBody):
		pass.Leave(outcome)
	case writable: // after 101 Switching Protocols, the body is the connection
		response.Body = struct {
			io.ReadCloser
			io.Writer
		}{held, upgraded}
	default:
		response.Body = held
	}
	return response, nil
}

// CloseIdleConnections lets http.Client's method of that name reach the base.
func (t *transport) CloseIdleConnections() { (&http.Client{Transport: t.base}).CloseIdleConnections() }

// heldBody leaves its pass when the response ends.
type heldBody struct {
	io.ReadCloser
	request *http.Request
	pass    Pass
	outcome Outcome
	// broken is how a Read failed, if one has.
	broken atomic.Pointer[Outcome]
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.broken.Store(new(outcomeOf(b.request.Context(), Failed)))
	}
	if err != nil && b.pass.reservation == nil { // else the reader has yet to find the cost in what it read
		b.leave()
	}
	return n, err
}

func (b *heldBody) leave() { b.pass.Leave(*cmp.Or(b.broken.Load(), &b.outcome)) }

// Close leaves first, or a Read that it interrupts would report a failure.
func (b *heldBody) Close() error {
	b.leave()
	return b.ReadCloser.Close()
}

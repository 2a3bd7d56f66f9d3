package peer

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	// maxCallBytes bounds a request and a reply.
	maxCallBytes = 32 << 20
	callIdle     = time.Minute
)

// Handler answers calls on one topic. Its context ends when the caller gives up.
type Handler func(ctx context.Context, request []byte) ([]byte, error)

// RemoteError is a handler's error, as opposed to a failure to reach the handler.
type RemoteError string

func (e RemoteError) Error() string { return string(e) }

// Topics is a set of handlers. The zero value is ready for use.
type Topics struct{ handlers sync.Map }

// Handle sets the handler of a topic.
func (t *Topics) Handle(topic string, h Handler) { t.handlers.Store(topic, h) }

func (t *Topics) answer(ctx context.Context, topic string, request []byte) ([]byte, error) {
	h, found := t.handlers.Load(topic)
	if !found {
		return nil, RemoteError(fmt.Sprintf("no handler for topic %q", topic))
	}
	reply, err := h.(Handler)(ctx, request)
	if err != nil {
		return nil, RemoteError(err.Error())
	}
	return reply, nil
}

// Calls carries requests and replies, as HTTP for its pooling and cancellation.
type Calls struct {
	link      *Link
	topics    *Topics
	transport *http.Transport
}

// NewCalls answers calls from topics until the link closes.
func NewCalls(link *Link, topics *Topics) *Calls {
	c := &Calls{link: link, topics: topics}
	c.transport = &http.Transport{
		DisableCompression: true,
		IdleConnTimeout:    callIdle,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			id, _, err := net.SplitHostPort(address)
			if err != nil {
				return nil, err
			}
			conn, err := link.Dial(ctx, id, call)
			if err != nil {
				return nil, err
			}
			return conn, nil
		},
	}
	server := &http.Server{
		Handler:           http.HandlerFunc(c.serve),
		ReadHeaderTimeout: callIdle,
		IdleTimeout:       2 * callIdle,
		ErrorLog:          slog.NewLogLogger(link.config.Logger.Handler(), slog.LevelError),
	}
	go server.Serve(callListener{link}) //nolint:errcheck // it ends only with the link
	return c
}

func (c *Calls) serve(w http.ResponseWriter, r *http.Request) {
	request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCallBytes))
	var reply []byte
	if err == nil {
		reply, err = c.topics.answer(r.Context(), r.URL.Query().Get("topic"), request)
	}
	if err != nil {
		w.WriteHeader(http.StatusUnprocessableEntity)
		reply = []byte(err.Error())
	}
	_, _ = w.Write(reply) // the caller notices a broken connection
}

// Call asks the node with the given id, which may be this one.
func (c *Calls) Call(ctx context.Context, id, topic string, request []byte) ([]byte, error) {
	if id == c.link.config.ID {
		return c.topics.answer(ctx, topic, request)
	}
	target := "http://" + id + "/?topic=" + url.QueryEscape(topic)
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxCallBytes))
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, RemoteError(reply)
	}
	return reply, nil
}

// callListener presents incoming calls to the HTTP server.
type callListener struct{ *Link }

func (l callListener) Addr() net.Addr { return l.listener.Addr() }

func (l callListener) Accept() (net.Conn, error) {
	conn, err := l.Link.Accept(call)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

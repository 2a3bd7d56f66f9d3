package http

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	// readTimeout covers a whole request, and so bounds how long a slow body holds memory.
	readTimeout = 30 * time.Second
	// maxWait is the longest that a caller may ask to wait for a quota.
	maxWait = time.Minute
	// callTimeout is a backstop: the broker itself gives up sooner when there is no leader.
	callTimeout  = maxWait + 15*time.Second
	writeTimeout = callTimeout + 15*time.Second
	idleTimeout  = 2 * time.Minute
)

// NewServer serves handler with bounds on what a slow or silent client can hold.
func NewServer(handler http.Handler, logger *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}

// NewAPI answers every route from a node.
func NewAPI(node *admin.Service) http.Handler {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range routes {
		serve := route.handler(node)
		if route.path == metricsPath {
			serve = newStallGuard(node.Integrity, serve).serve
		}
		mux.Handle(route.method+" "+route.path, serve)
		methods[route.path] = append(methods[route.path], route.method)
	}
	// The mux would give these two answers in plain text.
	for path, allowed := range methods {
		mux.Handle(path, wrongMethod(strings.Join(allowed, ", ")))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, refusal.New(refusal.NotFound, "there is no route %.200q; GET /v1/queues is one, and docs/http.md lists all", r.URL.Path))
	})

	crossOrigin := http.NewCrossOriginProtection()
	crossOrigin.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, errForeignPage)
	}))
	return crossOrigin.Handler(mux)
}

// responder answers, or returns an error without having written anything.
type responder func(http.ResponseWriter, *http.Request) error

func (respond responder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := respond(w, r); err != nil {
		refuse(w, err)
	}
}

func (rt route) handler(node *admin.Service) responder {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
		defer cancel()
		return rt.run(&call{ctx: ctx, w: w, request: r, node: node})
	}
}

func (rt route) run(c *call) (err error) {
	if !rt.public {
		if fromForeignPage(c.request) {
			return errForeignPage
		}
		user, password, _ := c.request.BasicAuth()
		login := auth.Login{User: user, Password: password, Protocol: "http", Remote: c.request.RemoteAddr}
		if c.request.GetBody != nil { // it came in a request frame
			login.Protocol = "tcp"
		}
		if c.caller, err = c.node.As(c.ctx, login); err != nil {
			return err
		}
	}
	if c.query, err = rt.parseQuery(c.request.URL.RawQuery); err != nil {
		return err
	}
	if rt.narrowed && hasBody(c.request) {
		return refusal.New(refusal.BadRequest, "this route takes no body, and has changed nothing; put its parameters in the URL, as curl does with -G")
	}
	return rt.serve(c)
}

// hasBody lets pass the empty object that some clients send with every POST.
func hasBody(r *http.Request) bool {
	const longestEmpty = 16
	start, _ := io.ReadAll(io.LimitReader(r.Body, longestEmpty)) // a body that breaks off counts as far as it came
	text := string(bytes.TrimSpace(start))
	return len(start) == longestEmpty || text != "" && text != "{}"
}

func wrongMethod(allowed string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", allowed)
		refused := refusal.New(refusal.BadRequest, "%.200q does not take %.20s; use %s", r.URL.Path, r.Method, allowed)
		writeRefusal(w, http.StatusMethodNotAllowed, refused)
	}
}

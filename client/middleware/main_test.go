package middleware_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/client/middleware"
	"github.com/sluicemq/sluice/internal/ports"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

var (
	// cluster serves the examples, and the tests that harm no node.
	cluster *sluicetest.Cluster
	c       *client.Client
	// unanswered is an address at which no node runs.
	unanswered string

	patient = middleware.Timeout(testkit.Patience)
	quiet   = middleware.Logger(slog.New(slog.DiscardHandler))
)

const policy = `
quotas:
  api:      {rate: 2/h, per: key}
  site:     {rate: 1000/s}
  visitor:  {rate: 20/s, per: key}
  partner:  {rate: 5/s, per: key}
  bytes:    {rate: 1000/d, per: key}
  paced:    {algorithm: leaky-bucket, rate: 20/s, max_wait: 1m, per: key}
  database: {algorithm: concurrency, limit: 1, per: key}
  address:  {rate: 3/d, per: key}
  user:     {rate: 1/d, per: key, overrides: {barred: {rate: 0/d}, staff: {rate: unlimited}}}
  tokens:   {rate: 10000/month, per: key}
  prices:   {algorithm: breaker, min_calls: 2, open_for: 1h, per: key}
`

func TestMain(m *testing.M) {
	reserved, err := ports.Reserve()
	if err != nil {
		log.Fatal(err)
	}
	unanswered = reserved.Addr().String()
	if cluster, err = sluicetest.Start(sluicetest.Nodes(1), sluicetest.Policy(policy)); err != nil {
		log.Fatal(err)
	}
	c = cluster.Dial()
	code := m.Run()
	cluster.Close()
	reserved.Release()
	os.Exit(code)
}

var keys atomic.Int64

// freshKey is one that no other test, or run of this one, has used.
func freshKey() string { return fmt.Sprint("key", keys.Add(1)) }

func always(key string) func(*http.Request) string { return func(*http.Request) string { return key } }

var hello = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })

func serve(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func get(h http.Handler) *httptest.ResponseRecorder {
	return serve(h, httptest.NewRequest(http.MethodGet, "/", nil))
}

// expectStatuses sends a request for each, and returns the last answer.
func expectStatuses(t *testing.T, h http.Handler, want ...int) (last *httptest.ResponseRecorder) {
	t.Helper()
	for i, status := range want {
		if last = get(h); last.Code != status {
			t.Fatalf("request %d: got %d %s, want %d", i+1, last.Code, last.Body, status)
		}
	}
	return last
}

// settle waits until the cluster has heard of every release so far.
func settle() {
	if err := c.Flush(context.Background()); err != nil {
		panic(err)
	}
}

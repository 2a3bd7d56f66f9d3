package middleware_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client/middleware"
	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestAHandlerAnswersAsTheAcquireRouteDoes(t *testing.T) {
	handler, key := middleware.New(c, "api", patient).Handler(hello, always(freshKey())), freshKey()
	for i, status := range []int{200, 200, 429} {
		ours := expectStatuses(t, handler, status)
		theirs, err := http.Post(cluster.URL()+"/v1/quotas/api/acquire?key="+key, "", nil)
		if err != nil {
			t.Fatal(err)
		}
		theirs.Body.Close()
		for _, header := range []http.Header{ours.Header(), theirs.Header} {
			state, reset, _ := strings.Cut(header.Get("RateLimit"), ";t=")
			if want := []string{`"api";r=1`, `"api";r=0`, `"api";r=0`}[i]; state != want || header.Get("RateLimit-Policy") != `"api";q=2` ||
				reset == "" || (header.Get("Retry-After") == reset) != (status == 429) {
				t.Errorf("request %d has %v, want %s", i+1, header, want)
			}
		}
	}

	refused := get(handler)
	var body ratelimit.Refusal
	if err := json.Unmarshal(refused.Body.Bytes(), &body); err != nil || refused.Header().Get("Content-Type") != "application/json" ||
		body.Code != "quota_exceeded" || body.Limit != "api" || body.RetryAfterMS <= 0 {
		t.Errorf("the body is %s: %v", refused.Body, err)
	}
}

func TestAHandlerHoldsItsPermitUntilItEnds(t *testing.T) {
	guard, key := middleware.New(c, "database", patient), always(freshKey())
	outer := guard.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		expectStatuses(t, guard.Handler(hello, key), 429)
	}), key)
	for range 2 {
		expectStatuses(t, outer, 200)
		settle()
	}
}

func TestABreakerHearsOfAHandlersOwnFaultsOnly(t *testing.T) {
	for name, tc := range map[string]struct {
		serve func(w http.ResponseWriter, leave func())
		opens bool
	}{
		"502":             {func(w http.ResponseWriter, _ func()) { w.WriteHeader(http.StatusBadGateway) }, true},
		"panic":           {func(http.ResponseWriter, func()) { panic(http.ErrAbortHandler) }, true},
		"404":             {func(w http.ResponseWriter, _ func()) { w.WriteHeader(http.StatusNotFound) }, false},
		"the client left": {func(w http.ResponseWriter, leave func()) { leave(); w.WriteHeader(http.StatusBadGateway) }, false},
	} {
		guard, key := middleware.New(c, "prices,database", patient), always(freshKey())
		for range 2 {
			func() {
				defer func() { _ = recover() }()
				ctx, leave := context.WithCancel(t.Context())
				defer leave()
				next := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { tc.serve(w, leave) })
				serve(guard.Handler(next, key), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
			}()
			settle()
		}
		got := get(guard.Handler(hello, key)).Body.String()
		if tc.opens && !strings.Contains(got, "breaker_open") || !tc.opens && got != "hello" {
			t.Errorf("after %s twice: %s", name, got)
		}
	}
}

func TestAGuardedHandlerCanStillStreamAndHijack(t *testing.T) {
	server := httptest.NewServer(middleware.New(c, "api", patient).Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, flushes := w.(http.Flusher)
		if _, hijacks := w.(http.Hijacker); !flushes || !hijacks {
			w.WriteHeader(http.StatusNotImplemented)
		}
	}), always(freshKey())))
	defer server.Close()
	response, err := http.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Error(response.Status)
	}
}

func TestWaitPacesInsteadOfRefusing(t *testing.T) {
	handler := middleware.New(c, "paced", patient, middleware.MaxWait(testkit.Patience)).Handler(hello, always(freshKey()))
	began := time.Now()
	expectStatuses(t, handler, 200, 200, 200, 200, 200)
	if took := time.Since(began); took < 190*time.Millisecond {
		t.Errorf("five requests at 20/s took %v", took)
	}
}

func TestARequestCanCostItsSize(t *testing.T) {
	size := middleware.Cost(func(r *http.Request) int64 { return r.ContentLength })
	handler := middleware.New(c, "bytes", patient, size).Handler(hello, always(freshKey()))
	for _, step := range [][2]int{{2000, 429}, {600, 200}, {600, 429}, {0, 200}, {399, 200}} {
		if got := serve(handler, httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(make([]byte, step[0])))); got.Code != step[1] {
			t.Fatalf("%d bytes: got %d %s, want %d", step[0], got.Code, got.Body, step[1])
		}
	}
}

func TestAnOddKeyIsLimitedLikeAnyOther(t *testing.T) {
	for _, odd := range []string{strings.Repeat("k", 1<<20), "\xff\x00"} {
		expectStatuses(t, middleware.New(c, "api", patient, middleware.OrAllow()).Handler(hello, always(freshKey()+odd)), 200, 200, 429)
	}
}

func TestAMisspeltQuotaIsLoggedOnceAndNeverLetThrough(t *testing.T) {
	var logged bytes.Buffer
	guard := middleware.New(c, "apj", patient, middleware.OrAllow(), middleware.Logger(slog.New(slog.NewTextHandler(&logged, nil))))
	body := expectStatuses(t, guard.Handler(hello, nil), 500, 500).Body.String()
	if strings.Count(logged.String(), "there is no quota") != 1 || strings.Contains(body, "apj") {
		t.Errorf("logged %q, answered %q", &logged, body)
	}
}

func TestForwardedForIsBelievedOnlyFromNamedProxies(t *testing.T) {
	behind := middleware.ForwardedIP(netip.MustParsePrefix("10.0.0.0/8"))
	for _, tc := range []struct{ remote, forwarded, direct, proxied string }{
		{"192.0.2.1:99", "192.0.2.7", "192.0.2.1", "192.0.2.1"},
		{"10.0.0.1:99", "192.0.2.7", "10.0.0.1", "192.0.2.7"},
		{"10.0.0.1:99", "10.9.9.9, 192.0.2.7, 10.0.0.2", "10.0.0.1", "192.0.2.7"},
		{"10.0.0.1:99", "192.0.2.8|192.0.2.7:4711", "10.0.0.1", "192.0.2.7"},
		{"10.0.0.1:99", "192.0.2.8, unknown", "10.0.0.1", "10.0.0.1"},
		{"[::ffff:10.0.0.1]:99", "2001:db8::1", "10.0.0.1", "2001:db8::/64"},
		{"[2001:db8::2]:99", "", "2001:db8::/64", "2001:db8::/64"},
	} {
		r := &http.Request{RemoteAddr: tc.remote, Header: http.Header{"X-Forwarded-For": strings.Split(tc.forwarded, "|")}}
		if direct, proxied := middleware.RemoteIP(r), behind(r); direct != tc.direct || proxied != tc.proxied {
			t.Errorf("%+v: got %s and %s", tc, direct, proxied)
		}
	}
}

func TestUsersCompileNoServerCodeAndGRPCOnlyIfTheyAsk(t *testing.T) {
	const module = "github.com/sluicemq/sluice/"
	allowed := []string{"client", "client/middleware", "client/middleware/grpcguard", "internal/destination", "internal/message", "internal/ratelimit", "internal/refusal", "transport/wire"}
	allowed = append(allowed, "limits", "internal/sat", "internal/codec", "internal/defence") // the local limiter, and its arithmetic
	for pkg, wantsGRPC := range map[string]bool{".": false, "./grpcguard": true} {
		out, err := exec.Command("go", "list", "-deps", pkg).Output()
		if err != nil {
			t.Fatal(err)
		}
		deps := strings.Fields(string(out))
		if slices.Contains(deps, "google.golang.org/grpc") != wantsGRPC {
			t.Errorf("%s: compiles gRPC is not %t", pkg, wantsGRPC)
		}
		for _, dep := range deps {
			if ours, ok := strings.CutPrefix(dep, module); ok && !slices.Contains(allowed, ours) {
				t.Errorf("%s pulls in %s", pkg, dep)
			}
		}
	}
}

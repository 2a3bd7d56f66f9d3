package middleware_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/client/middleware"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

type balance struct{ Limit, Used int64 }

func balanceOf(t *testing.T, c *client.Client, quota, key string) (b balance) {
	t.Helper()
	testkit.Must(t, c.Flush(t.Context()))
	body, err := c.Do(t.Context(), http.MethodGet, "/v1/quotas/"+quota+"?key="+key, nil)
	testkit.Must(t, err)
	testkit.Must(t, json.Unmarshal(body, &b))
	return b
}

func estimate(n int64) middleware.Option {
	return middleware.Reserve("tokens", func(context.Context) int64 { return n })
}

func using(n int64) func(context.Context) error {
	return func(ctx context.Context) error { return middleware.Used(ctx, "tokens", n) }
}

func TestEachQuotaIsChargedItsOwnCostOrNoneIs(t *testing.T) {
	key := freshKey()
	size := middleware.CostFor("bytes", func(r *http.Request) int64 { return r.ContentLength })
	handler := middleware.New(c, "address, bytes", patient, size).Handler(hello, always(key))
	for _, step := range [][2]int64{{600, 200}, {600, 429}, {0, 200}, {-1, 200}, {5, 429}} {
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		r.ContentLength = step[0]
		testkit.Equal(t, fmt.Sprint("the status for ", step[0]), int64(serve(handler, r).Code), step[1])
	}
	testkit.Equal(t, "the bytes used", balanceOf(t, c, "bytes", key).Used, 601)
}

func TestAKeyThatIsAllowedNothingOrEverything(t *testing.T) {
	guard := middleware.New(c, "user", patient, middleware.OrAllow())
	for key, status := range map[string]int{"barred": 429, "staff": 200} {
		h := expectStatuses(t, guard.Handler(hello, always(key)), status, status).Header()
		if h.Get("Retry-After")+h.Get("RateLimit")+h.Get("RateLimit-Policy") != "" {
			t.Errorf("%s gets %v", key, h)
		}
	}
}

func TestAnAddressHeaderGivesTheKeyThatRemoteIPWould(t *testing.T) {
	want := middleware.RemoteIP(&http.Request{RemoteAddr: "[2001:db8::1]:99"})
	for name, value := range map[string]string{"X-Real-IP": "2001:db8::2", "Forwarded": `for=192.0.2.1, for="[2001:db8::3]:80"`} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set(name, value)
		testkit.Equal(t, name, middleware.Header(name)(r), want)
	}
}

func TestAnOptionThatCannotWorkIsNeverPassedOver(t *testing.T) {
	var logged bytes.Buffer
	byUser := middleware.KeyFor("user", middleware.Header("X-User"))
	guard := middleware.New(c, "user", byUser, middleware.OrAllow(), middleware.Logger(slog.New(slog.NewTextHandler(&logged, nil))))
	testkit.ErrorIs(t, guard.Do(t.Context(), "", func(context.Context) error { return nil }), client.ErrBadRequest)
	if !strings.Contains(logged.String(), "takes a *http.Request") {
		t.Errorf("logged %q", &logged)
	}
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, `quota "user"`) {
			t.Errorf("an option for another quota: %s", cause)
		}
	}()
	middleware.New(c, "api", byUser)
}

func TestTheLastReportIsSettledHoweverTheCallEnds(t *testing.T) {
	for name, tc := range map[string]struct {
		call func(ctx context.Context, leave func()) error
		used int64
	}{
		"no report":   {func(context.Context, func()) error { return nil }, 8000},
		"nothing":     {func(ctx context.Context, _ func()) error { return using(0)(ctx) }, 0},
		"an overrun":  {func(ctx context.Context, _ func()) error { return using(12_000)(ctx) }, 12_000},
		"two reports": {func(ctx context.Context, _ func()) error { return errors.Join(using(5)(ctx), using(7)(ctx)) }, 7},
		"a failure":   {func(ctx context.Context, _ func()) error { return errors.Join(using(5)(ctx), io.EOF) }, 5},
		"a panic":     {func(ctx context.Context, _ func()) error { panic(fmt.Sprint(using(5)(ctx))) }, 5},
		"a cancel":    {func(ctx context.Context, leave func()) error { leave(); return using(5)(ctx) }, 5},
	} {
		guard, key := middleware.New(c, "address,tokens,database", patient, estimate(8000)), freshKey()
		func() {
			defer func() { _ = recover() }()
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			_ = guard.Do(ctx, key, func(ctx context.Context) error { return tc.call(ctx, leave) })
		}()
		for quota, want := range map[string]int64{"tokens": tc.used, "address": 1, "database": 0} {
			testkit.Equal(t, quota+" after "+name, balanceOf(t, c, quota, key).Used, want)
		}
	}
}

func TestABreakerHearsHowASettledCallEnded(t *testing.T) {
	guard, key := middleware.New(c, "tokens,prices", patient, estimate(10)), freshKey()
	// Had the abandoned ones been successes, two failures would be too small a share.
	outcomes := []middleware.Outcome{middleware.Abandoned, middleware.Abandoned, middleware.Throttled, middleware.Failed, middleware.Failed}
	for _, outcome := range outcomes {
		pass, err := guard.Enter(t.Context(), key, 1)
		testkit.Must(t, err)
		testkit.Must(t, using(1)(pass.Context(t.Context())))
		pass.Leave(outcome)
	}
	testkit.ErrorIs(t, guard.Do(t.Context(), key, using(1)), client.ErrBreakerOpen)
}

func TestAReportThatCannotCountIsRefused(t *testing.T) {
	inner, key := middleware.New(c, "bytes", patient, middleware.Reserve("bytes", func(context.Context) int64 { return 9 })), freshKey()
	var ended context.Context
	testkit.Must(t, middleware.New(c, "tokens", patient, estimate(10)).Do(t.Context(), key, func(ctx context.Context) error {
		testkit.ErrorIs(t, middleware.Used(ctx, "bytes", 1), client.ErrBadRequest)
		testkit.ErrorIs(t, using(-1)(ctx), client.ErrBadRequest)
		ended = ctx
		return inner.Do(ctx, key, using(3))
	}))
	testkit.ErrorIs(t, using(1)(ended), client.ErrLeaseExpired)
	testkit.Equal(t, "what was reported under another guard", balanceOf(t, c, "tokens", key).Used, 3)
}

func TestAnEstimateForAQuotaThatCannotSettleLeaksNoPermit(t *testing.T) {
	guard, key := middleware.New(c, "tokens,database", patient, quiet, middleware.Reserve("database", func(context.Context) int64 { return 1 })), freshKey()
	testkit.Must(t, guard.Do(t.Context(), key, func(ctx context.Context) error { return middleware.Used(ctx, "database", 0) }))
	testkit.Equal(t, "the permits out", balanceOf(t, c, "database", key).Used, 0)
}

func TestAResponsesCostIsReportedBeforeItsBodyIsClosed(t *testing.T) {
	for body, want := range map[string]int64{"1200": 1200, "": 0} {
		model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
		defer model.Close()
		key := freshKey()
		response, err := (&http.Client{Transport: middleware.New(c, "tokens", patient, estimate(8000)).Transport(nil, always(key))}).Get(model.URL)
		testkit.Must(t, err)
		answer, err := io.ReadAll(response.Body)
		testkit.Must(t, err)
		tokens, _ := strconv.ParseInt(string(answer), 10, 64)
		testkit.Must(t, middleware.Used(response.Request.Context(), "tokens", tokens))
		response.Body.Close()
		testkit.Equal(t, "the tokens used", balanceOf(t, c, "tokens", key).Used, want)
	}
}

func TestAnEstimateIsSettledThroughAFailover(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		cluster := sluicetest.New(t, sluicetest.InMemory(), sluicetest.Policy(`quotas: {tokens: {rate: 10000/month, per: key}}`))
		c := cluster.Dial()
		testkit.Must(t, middleware.New(c, "tokens", estimate(8000)).Do(t.Context(), "ann", func(ctx context.Context) error {
			cluster.Leader().Kill()
			return using(1200)(ctx)
		}))
		testkit.AwaitEqual(t, "the tokens used", 1200, func() int64 { return balanceOf(t, c, "tokens", "ann").Used })
	})
}

func TestTheStandInCountsEachKeyAndNotEachCost(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		connection, _ := connectToStopped(t)
		type call struct{ address, user string }
		guard := middleware.New(connection, "address,tokens", quiet, middleware.OrLocalRate(2, time.Hour),
			estimate(8000), middleware.KeyFor("tokens", func(c call) string { return c.user }))
		ask := middleware.Func(guard, func(ctx context.Context, _ call) (int, error) { return 0, using(5)(ctx) }, func(c call) string { return c.address })
		for _, step := range []struct {
			call
			refusedBy string
		}{
			{call{"a", "ann"}, ""}, {call{"b", "ann"}, ""}, {call{"a", "ann"}, "tokens"},
			{call{"a", "bob"}, ""}, {call{"a", "bob"}, "address,tokens"}, {call{"c", "bob"}, ""},
		} {
			_, err := ask(t.Context(), step.call)
			if refused, is := errors.AsType[*client.Error](err); is != (step.refusedBy != "") || is && refused.Limit != step.refusedBy {
				t.Errorf("%+v: %v", step, err)
			}
		}
	})
}

func TestAQuotasOwnStandInSettlesItsEstimates(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		connection, _ := connectToStopped(t)
		guard := middleware.New(connection, "api,tokens", quiet, estimate(8000), middleware.OrLocalRateFor("tokens", 10_000, time.Hour))
		for range 2 {
			testkit.Must(t, guard.Do(t.Context(), "ann", using(1200)))
		}
		testkit.ErrorIs(t, guard.Do(t.Context(), "ann", using(1200)), client.ErrQuotaExceeded)

		after := middleware.New(connection, "tokens", quiet, estimate(0), middleware.OrLocalRateFor("tokens", 1000, time.Hour))
		for range 2 {
			testkit.Must(t, after.Do(t.Context(), "ann", using(600)))
		}
		testkit.ErrorIs(t, after.Do(t.Context(), "ann", using(600)), client.ErrQuotaExceeded)

		testkit.Must(t, middleware.New(connection, "tokens", quiet, estimate(1), middleware.OrAllow()).Do(t.Context(), "ann", using(5)))
	})
}

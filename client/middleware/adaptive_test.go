package middleware_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client/middleware"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

func TestAnAdaptiveQuotaLearnsFromAGuardedHandler(t *testing.T) {
	const capacity, callers, serviceTime = 5, 30, 100 * time.Millisecond
	for name, queues := range map[string]bool{"that slows down": true, "that answers 429": false} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				c := sluicetest.New(t, sluicetest.InMemory(), sluicetest.Nodes(1),
					sluicetest.Policy(`quotas: {backend: {algorithm: concurrency, limit: 100, adaptive: true, per: key}}`)).Dial()
				workers := make(chan struct{}, capacity)
				backend := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					if !queues && len(workers) == capacity {
						time.Sleep(serviceTime / 10)
						w.WriteHeader(http.StatusTooManyRequests)
						return
					}
					workers <- struct{}{}
					time.Sleep(serviceTime)
					<-workers
				})
				handler := middleware.New(c, "backend", middleware.MaxWait(time.Minute), middleware.FailThrottled()).Handler(backend, always("db"))

				var load sync.WaitGroup
				until := time.Now().Add(10 * time.Second)
				for range callers {
					load.Go(func() {
						for time.Now().Before(until) {
							get(handler)
						}
					})
				}
				time.Sleep(time.Until(until) - time.Second)
				if limit := balanceOf(t, c, "backend", "db").Limit; limit < capacity/2 || limit > 2*capacity {
					t.Errorf("the limit is %d, for a backend that serves %d at once", limit, capacity)
				}
				load.Wait()
			})
		})
	}
}

func TestWhatElseCountsAsAFailure(t *testing.T) {
	throttle := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }
	for name, tc := range map[string]struct {
		serve   http.HandlerFunc
		options []middleware.Option
		opens   bool
	}{
		"429":                    {throttle, nil, false},
		"429 with FailThrottled": {throttle, []middleware.Option{middleware.FailThrottled()}, true},
		"no answer in time":      {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				c := sluicetest.New(t, sluicetest.InMemory(), sluicetest.Nodes(1), sluicetest.Policy(policy)).Dial()
				guard := middleware.New(c, "prices", tc.options...)
				for range 2 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					serve(guard.Handler(tc.serve, nil), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
					cancel()
					testkit.Must(t, c.Flush(t.Context()))
				}
				testkit.Equal(t, "the breaker is open", strings.Contains(get(guard.Handler(hello, nil)).Body.String(), "breaker_open"), tc.opens)
			})
		})
	}
}

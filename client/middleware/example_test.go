package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/client/middleware"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// The quotas are site: {rate: 1000/s}, visitor: {rate: 20/s, per: key} and partner: {rate: 5/s, per: key}.
func Example() {
	servers, mux := cluster.Addr(), hello

	connection, err := middleware.Connect(servers) // succeeds while the cluster is down
	check(err)
	defer connection.Close()

	api := middleware.New(connection, "site,visitor", middleware.OrLocalRate(20, time.Second))
	handler := api.Handler(mux, middleware.RemoteIP)

	server := httptest.NewServer(handler)
	defer server.Close()

	partner := middleware.New(c, "partner", middleware.MaxWait(time.Minute)) // a *client.Client will do too
	httpClient := &http.Client{Transport: partner.Transport(nil, middleware.Host)}

	response, err := httpClient.Get(server.URL)
	check(err)
	defer response.Body.Close()
	fmt.Println(response.Status)
	// Output: 200 OK
}

// The quota is api: {rate: 2/h, per: key}.
func ExampleGuard_Handler() {
	handler := middleware.New(c, "api", patient).Handler(hello, middleware.Header("X-Customer"))

	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set("X-Customer", freshKey())
	first := serve(handler, request)
	fmt.Println(first.Code, first.Header().Get("RateLimit-Policy"), first.Header().Get("RateLimit"))
	fmt.Println(serve(handler, request).Code)
	fmt.Println(serve(handler, request).Code)
	// Output:
	// 200 "api";q=2 "api";r=1;t=1800
	// 200
	// 429
}

// The quotas are address: {rate: 3/d, per: key} and user: {rate: 1/d, per: key}.
func ExampleKeyFor() {
	guard := middleware.New(c, "address,user", middleware.Timeout(5*time.Second),
		middleware.KeyFor("user", middleware.Header("X-User")))
	handler := guard.Handler(hello, middleware.RemoteIP) // the key of the other quotas

	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.RemoteAddr = freshKey()
	ann, bob, cy, di := freshKey(), freshKey(), freshKey(), freshKey()
	for _, user := range []string{ann, ann, ann, bob, cy, di} {
		request.Header.Set("X-User", user)
		answer := serve(handler, request)
		fmt.Println(answer.Code, answer.Header().Get("RateLimit-Policy"))
	}
	// Output:
	// 200 "user";q=1
	// 429 "user";q=1
	// 429 "user";q=1
	// 200 "user";q=1
	// 200 "address";q=3
	// 429 "address";q=3
}

// The quota is tokens: {rate: 10000/month, per: key}.
func ExampleReserve() {
	guard := middleware.New(c, "tokens", middleware.Timeout(5*time.Second),
		middleware.Reserve("tokens", func(*http.Request) int64 { return 8000 }))
	chat := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "an answer of 1,200 tokens")
		if err := middleware.Used(r.Context(), "tokens", 1200); err != nil {
			log.Print(err) // a misspelt quota, or a report after the call's end
		}
	})
	handler := guard.Handler(chat, always(freshKey()))

	// The third finds 7,600 left, which is less than the estimate.
	fmt.Println(get(handler).Code, get(handler).Code, get(handler).Code)
	// Output: 200 200 429
}

// The quota is tokens: {rate: 10000/month, per: key}.
func ExampleUsed() {
	type prompt struct {
		customer  string
		maxTokens int64
	}
	guard := middleware.New(c, "tokens", patient, middleware.Reserve("tokens", func(p prompt) int64 { return p.maxTokens }))
	complete := middleware.Func(guard, func(ctx context.Context, _ prompt) (string, error) {
		return "done", middleware.Used(ctx, "tokens", 500)
	}, func(p prompt) string { return p.customer })

	customer := freshKey()
	for _, most := range []int64{10_000, 9_500, 9_500} {
		_, err := complete(context.Background(), prompt{customer, most})
		fmt.Println(most, "refused:", middleware.Refused(err))
	}
	// Output:
	// 10000 refused: false
	// 9500 refused: false
	// 9500 refused: true
}

// The quota is api: {rate: 2/h, per: key}.
func ExampleGuard_Transport() {
	partner := httptest.NewServer(hello)
	defer partner.Close()

	httpClient := &http.Client{Transport: middleware.New(c, "api", patient).Transport(nil, always(freshKey()))}

	for range 3 {
		response, err := httpClient.Get(partner.URL)
		if refusal, ok := errors.AsType[*client.Error](err); ok {
			fmt.Println("not sent:", refusal.Code, "of", refusal.Limit)
			continue
		} else if err != nil {
			log.Fatal(err)
		}
		response.Body.Close()
		fmt.Println(response.Status)
	}
	// Output:
	// 200 OK
	// 200 OK
	// not sent: quota_exceeded of api
}

// The quota is database: {algorithm: concurrency, limit: 1, per: key}.
func ExampleGuard_Do() {
	database, shard := middleware.New(c, "database", patient), freshKey()

	err := database.Do(context.Background(), shard, func(ctx context.Context) error {
		second := database.Do(ctx, shard, func(context.Context) error { return nil })
		fmt.Println("a second query is refused:", middleware.Refused(second))
		return nil
	})
	fmt.Println(err)
	// Output:
	// a second query is refused: true
	// <nil>
}

// The quota is prices: {algorithm: breaker, min_calls: 2, open_for: 1h, per: key}.
func ExampleFallback() {
	live := func(context.Context, string) (int, error) { return 0, errors.New("the supplier is down") }
	cached := func(_ context.Context, _ string, cause error) (int, error) {
		fmt.Println("breaker open:", errors.Is(cause, client.ErrBreakerOpen))
		return 42, nil
	}
	bySupplier := func(supplier string) string { return supplier }

	price := middleware.Fallback(middleware.Func(middleware.New(c, "prices", patient), live, bySupplier), cached)

	supplier := freshKey()
	for range 3 {
		fmt.Println(price(context.Background(), supplier))
		settle()
	}
	// Output:
	// breaker open: false
	// 42 <nil>
	// breaker open: false
	// 42 <nil>
	// breaker open: true
	// 42 <nil>
}

// The service starts, and limits on its own, although no node is running.
func ExampleConnect() {
	connection, err := middleware.Connect(unanswered)
	check(err)
	defer connection.Close()
	handler := middleware.New(connection, "api", middleware.OrLocalRate(2, time.Hour), quiet).Handler(hello, middleware.RemoteIP)

	fmt.Println(get(handler).Code, get(handler).Code, get(handler).Code)
	// Output: 200 200 429
}

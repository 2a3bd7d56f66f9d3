package messages

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

type fixture struct{ clustertest.Fixture }

func onFakeTime(t *testing.T, test func(fixture)) {
	testkit.FakeTime(t, func(t *testing.T) { test(fixture{clustertest.OneNode(t)}) })
}

func (f fixture) on(queue string) fixture { return fixture{f.On(queue)} }

// path takes a query as names and values.
func (f fixture) path(route string, query ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(query, 2) {
		values.Set(pair[0], pair[1])
	}
	return "/v1/queues/" + url.PathEscape(f.Queue) + route + "?" + values.Encode()
}

func (f fixture) peek(query ...string) []admin.PeekedMessage {
	f.Helper()
	return clustertest.Get[[]admin.PeekedMessage](f.Fixture, f.path("/messages", query...))
}

func (f fixture) expect(want string, query ...string) {
	f.Helper()
	var bodies []string
	for _, m := range f.peek(append([]string{"limit", "1000"}, query...)...) {
		bodies = append(bodies, m.Body)
	}
	testkit.Equal(f, fmt.Sprint("the messages of ", f.Queue, query), strings.Join(bodies, " "), want)
}

func (f fixture) try(verb string, query ...string) (info admin.OperationInfo, err error) {
	method, route := http.MethodPost, "/"+verb
	if verb == "purge" {
		method, route = http.MethodDelete, "/messages"
	}
	answer, err := f.Client.Do(f.Ctx, method, f.path(route, query...), nil)
	if err == nil {
		err = json.Unmarshal(answer, &info)
	}
	return info, err
}

type counts struct{ done, held, expired, direct, forgotten int64 }

func countsOf(o *admin.OperationInfo) counts {
	return counts{o.Done, o.Held, o.Expired, o.Direct, o.Forgotten}
}

// change expects the same of a dry run and of the real one.
func (f fixture) change(want counts, verb string, query ...string) {
	f.Helper()
	for _, dryRun := range []string{"true", "false"} {
		info, err := f.try(verb, append([]string{"dry_run", dryRun}, query...)...)
		f.Must(err)
		testkit.Equal(f, fmt.Sprint(verb, query, " with dry_run=", dryRun), countsOf(&info), want)
	}
	f.recount()
}

func (f fixture) recount() {
	f.Helper()
	if r := clustertest.Get[admin.Recount](f.Fixture, "/v1/replica/recount"); !r.Agrees {
		f.Fatalf("the recount disagrees: %+v", r)
	}
}

func (f fixture) show(id uint64) []admin.FoundMessage {
	f.Helper()
	return clustertest.Get[[]admin.FoundMessage](f.Fixture, fmt.Sprint("/v1/messages/", id))
}

// where gives a message's queue and state, and what holds it back.
func (f fixture) where(id uint64) string {
	f.Helper()
	var words []string
	for _, m := range f.show(id) {
		words = append(words, m.Queue, string(m.State))
		for _, b := range m.HeldBack {
			words = append(words, b.Cause)
		}
	}
	return strings.Join(words, " ")
}

func (f fixture) take(n int) string {
	f.Helper()
	var bodies []string
	for _, m := range f.Take(n, client.Prefetch(0)) {
		bodies = append(bodies, string(m.Body))
	}
	return strings.Join(bodies, " ")
}

// kill dead-letters all n messages.
func (f fixture) kill(n int) {
	f.Helper()
	hopeless := func(context.Context, *client.Message) error { return client.Hopeless(errors.New("no such card")) }
	defer f.Consume(hopeless)()
	f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Dead == int64(n) })
}

func id(n uint64) string { return strconv.FormatUint(n, 10) }

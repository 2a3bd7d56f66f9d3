package client_test

import (
	"context"
	"maps"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

const (
	traceID = "7d1c09aa52e34be0913f6c0d8b27e451"
	parent  = "00-" + traceID + "-5be2a07c91d4f368-01"
)

func TestATraceGoesFromAPublishThroughAHandlerToItsPublishes(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		next, trace := f.On(unique("next")), client.Trace{Parent: parent, State: "shop=1"}
		_, err := f.Client.Publish(client.WithTrace(f.Ctx, trace), f.Queue, nil)
		f.Must(err)
		f.Publish("untraced")

		// The trace of Consume's own context is no message's.
		f.Ctx = client.WithTrace(f.Ctx, client.Trace{Parent: strings.Replace(parent, "7", "8", 1)})
		f.Must(f.Client.Consume(f.Ctx, f.Queue, func(ctx context.Context, _ *client.Message) error {
			if _, err := f.Client.PublishAsync(ctx, next.Queue, nil); err != nil {
				return err
			}
			f.Must(f.Client.Flush(ctx))
			tx := f.Client.Begin()
			tx.Publish(next.Queue, nil)
			return tx.Commit(ctx)
		}, client.MaxMessages(2)))

		carried := map[string]string{"traceparent": trace.Parent, "tracestate": trace.State}
		for i, m := range next.Take(4) {
			if want := []map[string]string{carried, carried, nil, nil}[i]; !maps.Equal(m.Headers, want) {
				t.Errorf("message %d has the headers %v, want %v", i, m.Headers, want)
			}
		}
	})
}

func TestAPublishKeepsATraceparentOfItsOwn(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		f.Ctx = client.WithTrace(f.Ctx, client.Trace{Parent: parent, State: "shop=1"})
		f.Publish("", client.Header("traceparent", "mine"))
		if got := f.Take(1)[0].Headers; !maps.Equal(got, map[string]string{"traceparent": "mine"}) {
			t.Errorf("got the headers %v", got)
		}
	})
}

func TestOnlyAValidTraceIsPassedOn(t *testing.T) {
	later := "0a" + parent[2:] + "-more"
	for given, want := range map[client.Trace]client.Trace{
		{parent, "a=1"}:                    {parent, "a=1"},
		{later, ""}:                        {later, ""},
		{parent, strings.Repeat("a", 513)}: {parent, ""},
		{"", "a=1"}:                        {},
		{parent + "-more", "a=1"}:          {},
		{parent + "\n", ""}:                {},
		{"ff" + parent[2:], ""}:            {},
		{strings.ToUpper(parent), ""}:      {},
		{"00-" + strings.Repeat("0", 32) + parent[35:], ""}: {},
		{parent[:36] + strings.Repeat("0", 16) + "-01", ""}: {},
	} {
		if got := client.TraceFrom(client.WithTrace(t.Context(), given)); got != want {
			t.Errorf("%q gives %q, want %q", given, got, want)
		}
	}
}

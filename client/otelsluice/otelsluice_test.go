package otelsluice_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/client/otelsluice"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

// traced returns a client whose spans are recorded, in a context that has the span "request".
func traced(t *testing.T) (clustertest.Fixture, func() []sdk.ReadOnlySpan) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
	f := clustertest.OneNode(t).Via(0, otelsluice.Tracing(provider))
	f.Ctx, _ = provider.Tracer("test").Start(f.Ctx, "request")
	return f, func() []sdk.ReadOnlySpan {
		synctest.Wait()
		return recorder.Ended()
	}
}

func TestEachRunOfAHandlerIsAChildOfItsPublish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ended := traced(t)
		f.Confirmed(f.Begin(nil))
		send := ended()[0]
		if send.Name() != "send q" || send.SpanKind() != trace.SpanKindProducer || !send.Parent().Equal(trace.SpanContextFromContext(f.Ctx)) {
			t.Fatalf("the publish is the %v span %q under %v", send.SpanKind(), send.Name(), send.Parent().SpanID())
		}

		runs := []func() error{
			func() error { return errors.New("down") },
			func() error { panic("bug") },
			func() error { return client.Snooze(time.Second) },
			func() error { return nil },
		}
		var seen []trace.SpanID
		f.Must(f.Client.Consume(f.Ctx, f.Queue, func(ctx context.Context, _ *client.Message) error {
			seen = append(seen, trace.SpanContextFromContext(ctx).SpanID())
			return runs[len(seen)-1]()
		}, client.MaxMessages(1)))

		var statuses []codes.Code
		for i, span := range ended()[1:] {
			statuses = append(statuses, span.Status().Code)
			if span.Name() != "process q" || span.Parent().SpanID() != send.SpanContext().SpanID() || span.SpanContext().SpanID() != seen[i] {
				t.Errorf("run %d is the span %q under %v", i, span.Name(), span.Parent().SpanID())
			}
		}
		if want := []codes.Code{codes.Error, codes.Error, codes.Unset, codes.Unset}; !slices.Equal(statuses, want) {
			t.Errorf("the runs ended as %v, want %v", statuses, want)
		}
	})
}

func TestAMessageWithNoTraceBeginsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ended := traced(t)
		f.Via(0).Publish("")
		f.Take(1)
		if span := ended()[0]; span.Parent().IsValid() {
			t.Errorf("the span %q is under %v", span.Name(), span.Parent().SpanID())
		}
	})
}

func TestARefusedPublishOrTransactionHasItsCode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ended := traced(t)
		_, _ = f.Client.Publish(f.Ctx, "no spaces", nil)
		_, _ = f.Client.Publish(f.Ctx, "no spaces", nil, client.NonPersistent())
		tx := f.Client.Begin()
		tx.Publish("no spaces", nil)
		_ = tx.Commit(f.Ctx)
		_ = f.Client.Flush(f.Ctx)

		spans := ended()
		if len(spans) != 3 {
			t.Fatalf("%d spans have ended, want 3", len(spans))
		}
		for _, span := range spans {
			if !slices.Contains(span.Attributes(), attribute.String("error.type", "bad_request")) {
				t.Errorf("the span %q has %v", span.Name(), span.Attributes())
			}
		}
	})
}

// Package otelsluice records a client's publishes and handlers as OpenTelemetry spans.
//
// It is apart from package client so that only those who want OpenTelemetry link it. Messages always carry
// W3C trace context, whatever the global propagator, as every other client of Sluice reads that.
package otelsluice

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluicemq/sluice/client"
)

const scope = "github.com/sluicemq/sluice/client/otelsluice"

// Tracing makes each publish a span "send QUEUE", and each run of a handler its child "process QUEUE".
// Pass otel.GetTracerProvider() for the global provider.
func Tracing(provider trace.TracerProvider) client.DialOption {
	return client.Tracing(tracer{provider.Tracer(scope)})
}

type tracer struct{ trace.Tracer }

func (t tracer) Send(ctx context.Context, destination string) (client.Trace, func(error)) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = withRemoteParent(ctx)
	}
	ctx, end := t.begin(ctx, "send", destination, trace.WithSpanKind(trace.SpanKindProducer))
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	return client.Trace{Parent: headers["traceparent"], State: headers["tracestate"]}, end
}

func (t tracer) Process(ctx context.Context, source string, m *client.Message) (context.Context, func(error)) {
	// Consume may have been called within a span, which has nothing to do with this message.
	ctx = withRemoteParent(trace.ContextWithSpanContext(ctx, trace.SpanContext{}))
	return t.begin(ctx, "process", source, trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(attribute.String("messaging.message.id", strconv.FormatUint(m.ID, 10))))
}

func (t tracer) begin(ctx context.Context, operation, destination string, options ...trace.SpanStartOption) (context.Context, func(error)) {
	ctx, span := t.Start(ctx, operation+" "+destination, append(options, trace.WithAttributes(
		attribute.String("messaging.system", "sluice"),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.operation.type", operation),
		attribute.String("messaging.destination.name", destination),
	))...)
	return ctx, func(failure error) {
		if failure != nil {
			span.SetAttributes(attribute.String("error.type", errorType(failure)))
			span.SetStatus(codes.Error, failure.Error())
		}
		span.End()
	}
}

func withRemoteParent(ctx context.Context) context.Context {
	carried := client.TraceFrom(ctx)
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": carried.Parent, "tracestate": carried.State})
}

func errorType(err error) string {
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return refused.Code
	}
	return fmt.Sprintf("%T", err)
}

package io.github.sluicemq.otel;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.Message;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.TraceContext;
import io.github.sluicemq.Tracing;
import io.opentelemetry.api.OpenTelemetry;
import io.opentelemetry.api.trace.SpanBuilder;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.api.trace.propagation.W3CTraceContextPropagator;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;
import io.opentelemetry.context.propagation.TextMapGetter;
import io.opentelemetry.context.propagation.TextMapPropagator;
import java.util.Optional;
import java.util.function.BiConsumer;

/**
 * Makes a PRODUCER span for each publish, and runs each handler in a CONSUMER span that is its child. It needs
 * {@code opentelemetry-api} on the class path.
 */
public final class OpenTelemetryTracing implements Tracing {
    /** Every client of Sluice reads this format, whatever else the application propagates. */
    private static final TextMapPropagator W3C = W3CTraceContextPropagator.getInstance();
    private static final TextMapGetter<TraceContext> HEADERS = new TextMapGetter<>() {
        @Override
        @SuppressWarnings("deprecation") // earlier releases of the API need it
        public Iterable<String> keys(TraceContext carrier) {
            return carrier.headers().keySet();
        }

        @Override
        public String get(TraceContext carrier, String name) {
            return carrier.headers().get(name);
        }
    };

    private final Tracer tracer;

    /** Pass the result to {@link SluiceClient.Builder#tracing}. */
    public OpenTelemetryTracing(OpenTelemetry openTelemetry) {
        tracer = openTelemetry.getTracer("io.github.sluicemq");
    }

    @Override
    public Span startPublish(Message message, BiConsumer<String, String> headers) {
        boolean inSpan = io.opentelemetry.api.trace.Span.current().getSpanContext().isValid();
        Context parent = inSpan ? Context.current() : extract(Context.current(), TraceContext.current());
        var span = describe("send", message.destination(), message.size())
                .setSpanKind(SpanKind.PRODUCER).setParent(parent).startSpan();
        W3C.inject(parent.with(span), headers, BiConsumer::accept);
        return failure -> end(span, failure);
    }

    @Override
    public Span startProcess(String source, Delivery delivery) {
        Context parent = extract(Context.root(), TraceContext.from(delivery.headers()));
        var span = describe("process", source, delivery.body().length)
                .setAttribute("messaging.message.id", Long.toUnsignedString(delivery.id()))
                .setSpanKind(SpanKind.CONSUMER).setParent(parent).startSpan();
        Scope scope = parent.with(span).makeCurrent();
        return failure -> {
            scope.close();
            end(span, failure);
        };
    }

    private SpanBuilder describe(String operation, String destination, int size) {
        return tracer.spanBuilder(operation + " " + destination)
                .setAttribute("messaging.system", "sluice")
                .setAttribute("messaging.operation.name", operation)
                .setAttribute("messaging.operation.type", operation)
                .setAttribute("messaging.destination.name", destination)
                .setAttribute("messaging.message.body.size", size);
    }

    private static Context extract(Context base, Optional<TraceContext> carried) {
        return carried.map(context -> W3C.extract(base, context, HEADERS)).orElse(base);
    }

    private static void end(io.opentelemetry.api.trace.Span span, Throwable failure) {
        if (failure != null) {
            String type = failure instanceof SluiceException refused ? refused.code() : failure.getClass().getName();
            span.setStatus(StatusCode.ERROR, failure.toString()).setAttribute("error.type", type);
            span.recordException(failure);
        }
        span.end();
    }
}

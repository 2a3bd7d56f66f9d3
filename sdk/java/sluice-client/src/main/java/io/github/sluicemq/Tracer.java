package io.github.sluicemq;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Puts trace context in messages and around handlers. A tracing library that throws costs only its span. */
final class Tracer {
    private static final Logger LOG = LoggerFactory.getLogger(Tracer.class);
    private static final Tracing.Span NO_SPAN = failure -> { };
    /** The most that a node stores with a message. */
    private static final int MAX_HEADERS = 256;

    /** Null without a library. */
    private final Tracing tracing;

    Tracer(Tracing tracing) {
        this.tracing = tracing;
    }

    /** A message with its trace headers, and the span to end when it is answered. */
    record Traced(Message message, Tracing.Span span) {
    }

    Traced publish(Message message) {
        if (tracing == null) {
            return new Traced(carry(message, Map.of()), NO_SPAN);
        }
        Map<String, String> injected = new LinkedHashMap<>();
        Tracing.Span span = guard(() -> tracing.startPublish(message, injected::put));
        return new Traced(carry(message, injected), span);
    }

    Tracing.Span process(String source, Delivery delivery) {
        TraceContext.setCurrent(TraceContext.from(delivery.headers()).orElse(null));
        return tracing == null ? NO_SPAN : guard(() -> tracing.startProcess(source, delivery));
    }

    private static Message carry(Message message, Map<String, String> injected) {
        if (message.headers().containsKey(TraceContext.TRACEPARENT)) {
            return message;
        }
        Optional<TraceContext> context = TraceContext.from(injected).or(TraceContext::current);
        if (context.isEmpty() && injected.isEmpty()) {
            return message;
        }
        Map<String, String> headers = new LinkedHashMap<>(injected);
        headers.remove(TraceContext.TRACEPARENT);
        headers.remove(TraceContext.TRACESTATE);
        context.ifPresent(carried -> headers.putAll(carried.headers()));
        headers.putAll(message.headers());
        // A trace is not worth the refusal of a message that has all the headers that it may.
        return headers.size() > MAX_HEADERS ? message : message.withHeaders(headers);
    }

    private static Tracing.Span guard(Supplier<Tracing.Span> start) {
        try {
            return new Guarded(start.get());
        } catch (RuntimeException | Error e) {
            LOG.warn("Cannot start a span", e);
            return NO_SPAN;
        }
    }

    private record Guarded(Tracing.Span span) implements Tracing.Span {
        @Override
        public void end(Throwable failure) {
            attempt(() -> span.end(failure));
        }

        @Override
        public void endSnoozed() {
            attempt(span::endSnoozed);
        }

        private static void attempt(Runnable end) {
            try {
                end.run();
            } catch (RuntimeException | Error e) {
                LOG.warn("Cannot end a span", e);
            }
        }
    }
}

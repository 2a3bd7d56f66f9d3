package io.github.sluicemq;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * A W3C trace context. A handler's thread has that of its message, and what a thread publishes gets its context in the
 * headers {@code traceparent} and {@code tracestate}, unless the message has its own {@code traceparent}.
 */
public final class TraceContext {
    /** The name of the header. */
    public static final String TRACEPARENT = "traceparent";
    /** The name of the header. */
    public static final String TRACESTATE = "tracestate";

    private static final int MAX_BYTES = 512;
    /** Only versions after 00 may have more fields. */
    private static final Pattern GRAMMAR = Pattern.compile(
            "(?!ff)(?!00.{53}.)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]*)?");
    private static final ThreadLocal<TraceContext> CURRENT = new ThreadLocal<>();

    private final String traceparent;
    private final String tracestate;

    private TraceContext(String traceparent, String tracestate) {
        this.traceparent = traceparent;
        this.tracestate = tracestate;
    }

    /** Empty if the traceparent is null or not valid. A tracestate that is null or over 512 bytes is left out. */
    public static Optional<TraceContext> of(String traceparent, String tracestate) {
        if (traceparent == null || traceparent.length() > MAX_BYTES || !GRAMMAR.matcher(traceparent).matches()) {
            return Optional.empty();
        }
        boolean keep = tracestate != null && tracestate.getBytes(UTF_8).length <= MAX_BYTES;
        return Optional.of(new TraceContext(traceparent, keep ? tracestate : ""));
    }

    /** The context in a message's headers, if it has a valid one. */
    public static Optional<TraceContext> from(Map<String, String> headers) {
        return of(headers.get(TRACEPARENT), headers.get(TRACESTATE));
    }

    /** This thread's context. */
    public static Optional<TraceContext> current() {
        return Optional.ofNullable(CURRENT.get());
    }

    /** Makes this the thread's context until the scope is closed. */
    public Scope makeCurrent() {
        TraceContext previous = CURRENT.get();
        CURRENT.set(this);
        return () -> CURRENT.set(previous);
    }

    /** The value of the header. */
    public String traceparent() {
        return traceparent;
    }

    /** The value of the header; empty if there is none. */
    public String tracestate() {
        return tracestate;
    }

    /** The headers that carry it. */
    public Map<String, String> headers() {
        return tracestate.isEmpty() ? Map.of(TRACEPARENT, traceparent)
                : Map.of(TRACEPARENT, traceparent, TRACESTATE, tracestate);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof TraceContext context && headers().equals(context.headers());
    }

    @Override
    public int hashCode() {
        return traceparent.hashCode();
    }

    @Override
    public String toString() {
        return traceparent;
    }

    static void setCurrent(TraceContext context) {
        CURRENT.set(context);
    }

    /** Restores the context that the thread had before. */
    public interface Scope extends AutoCloseable {
        @Override
        void close();
    }
}

package io.github.sluicemq.spring.observability;

import io.github.sluicemq.TraceContext;
import java.util.Map;
import java.util.Optional;

/** Translates for a service whose tracer is set to B3, since the clients of other languages know only W3C. */
final class B3 {
    static final String HEADER = "b3";
    private static final int TRACE_ID_LENGTH = 32;

    private B3() {
    }

    /** The context in the single header or in the several, if they have one. */
    static Optional<TraceContext> read(Map<String, String> headers) {
        String[] fields = headers.getOrDefault(HEADER, String.join("-", headers.getOrDefault("X-B3-TraceId", ""),
                headers.getOrDefault("X-B3-SpanId", ""), headers.getOrDefault("X-B3-Sampled", "0"))).split("-");
        if (fields.length < 2) {
            return Optional.empty();
        }
        String traceId = "0".repeat(Math.max(0, TRACE_ID_LENGTH - fields[0].length())) + fields[0];
        boolean sampled = fields.length > 2 && !fields[2].equals("0");
        return TraceContext.of(String.join("-", "00", traceId, fields[1], sampled ? "01" : "00"), null);
    }

    /** The value of the single header. */
    static String write(TraceContext context) {
        String[] fields = context.traceparent().split("-");
        return fields[1] + "-" + fields[2] + "-" + (Integer.parseInt(fields[3], 16) & 1);
    }
}

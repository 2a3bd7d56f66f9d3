package io.github.sluicemq.tests;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.Message;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SnoozeException;
import io.github.sluicemq.TraceContext;
import io.github.sluicemq.Tracing;
import io.github.sluicemq.otel.OpenTelemetryTracing;
import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.sdk.testing.junit5.OpenTelemetryExtension;
import io.opentelemetry.sdk.trace.data.SpanData;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TracingTest extends ClientTestBase {
    @RegisterExtension
    static final OpenTelemetryExtension OTEL = OpenTelemetryExtension.create();

    private static final String TRACE_ID = "0af7651916cd43dd8448eb211c80319c";
    private static final String PARENT = "00-" + TRACE_ID + "-b7ad6b7169203331-01";

    @ParameterizedTest
    @CsvSource(textBlock = """
            00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01,      true
            01-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01-more, true
            00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01-more, false
            ff-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01,      false
            00-00000000000000000000000000000000-b7ad6b7169203331-01,      false
            00-0af7651916cd43dd8448eb211c80319c-0000000000000000-01,      false
            00-0AF7651916CD43DD8448EB211C80319C-b7ad6b7169203331-01,      false
            """)
    void onlyAValidTraceparentIsAContext(String traceparent, boolean valid) {
        assertThat(TraceContext.of(traceparent, null).isPresent()).isEqualTo(valid);
    }

    @Test
    void aHandlerPassesOnTheContextOfItsOwnMessageOnly() {
        TraceContext context = TraceContext.of(PARENT, "shop=1").orElseThrow();
        TraceContext.Scope scope = context.makeCurrent();
        try (scope) {
            client.publish("carry", "");
            client.publish(Message.toQueue("carry").header("traceparent", "bad").header("tracestate", "a=1").build());
        }
        client.publish(Message.toQueue("carry").header("traceparent", PARENT).header("tracestate", "x".repeat(513))
                .build());
        client.publish("carry", "");

        client.consume("carry", delivery -> client.begin().publish("carried", "").ack(delivery).commit());
        assertThat(Shared.take(client, "carried", 4).stream().map(Delivery::headers))
                .containsExactly(context.headers(), Map.of(), Map.of("traceparent", PARENT), Map.of());
    }

    @Test
    void aHandlersSpanIsTheChildOfItsPublishAndOnlyAFailureIsAnError() {
        AtomicInteger runs = new AtomicInteger();
        Tracing tracing = new OpenTelemetryTracing(OTEL.getOpenTelemetry());
        try (SluiceClient traced = Shared.builder().tracing(tracing).connect()) {
            TraceContext.Scope scope = TraceContext.of(PARENT, null).orElseThrow().makeCurrent();
            try (scope) {
                traced.publishAsync("retry.traced", "").join();
            }
            traced.consumer("retry.traced").maxMessages(1).start(delivery -> {
                switch (runs.incrementAndGet()) {
                    case 1 -> throw new SnoozeException(Duration.ofMillis(1));
                    case 2 -> throw new IOException("down");
                    default -> traced.publish("onward", "");
                }
            }).finished().join();
        }

        List<SpanData> spans = OTEL.getSpans();
        assertThat(spans).extracting(SpanData::getName).containsExactly("send retry.traced", "process retry.traced",
                "process retry.traced", "send onward", "process retry.traced");
        assertThat(spans).allMatch(span -> span.getTraceId().equals(TRACE_ID)
                && "sluice".equals(span.getAttributes().get(AttributeKey.stringKey("messaging.system"))));
        assertThat(spans).extracting(span -> span.getStatus().getStatusCode()).containsExactly(StatusCode.UNSET,
                StatusCode.UNSET, StatusCode.ERROR, StatusCode.UNSET, StatusCode.UNSET);
        assertThat(spans.get(0).getKind()).isEqualTo(SpanKind.PRODUCER);
        assertThat(spans.get(4).getKind()).isEqualTo(SpanKind.CONSUMER);
        assertThat(spans.get(4).getParentSpanId()).isEqualTo(spans.get(0).getSpanId());
        assertThat(spans.get(3).getParentSpanId()).isEqualTo(spans.get(4).getSpanId());
    }
}

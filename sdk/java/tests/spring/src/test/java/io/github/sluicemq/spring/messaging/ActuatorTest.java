package io.github.sluicemq.spring.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.Receipt;
import io.github.sluicemq.nodes.Eventually;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.sdk.trace.data.SpanData;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class ActuatorTest extends ServiceTestBase {
    private static final String TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";

    @Test
    void aTraceRunsFromAnHttpRequestThroughTheListenerAndOnward() throws InterruptedException {
        http("POST", "/checkout", "traceparent", "00-" + TRACE + "-00f067aa0ba902b7-01", "tracestate", "shop=1");
        SpanData send = span("send shop.traced");
        SpanData process = span("process shop.traced");
        SpanData onward = span("send shop.onward");

        assertThat(send.getKind()).isEqualTo(SpanKind.PRODUCER);
        assertThat(send.getParentSpanId()).isEqualTo(span("http post /checkout").getSpanId());
        assertThat(process.getKind()).isEqualTo(SpanKind.CONSUMER);
        assertThat(process.getParentSpanId()).isEqualTo(send.getSpanId());
        assertThat(onward.getParentSpanId()).isEqualTo(process.getSpanId());
        assertThat(INBOX.next("traced")).isEqualTo("00-" + TRACE + "-" + send.getSpanId() + "-01");
        assertThat(take("shop.onward", 1).get(0).headers()).containsEntry("tracestate", "shop=1")
                .containsEntry("traceparent", "00-" + TRACE + "-" + onward.getSpanId() + "-01");
        assertThat(METERS.get("sluice.send").tag("messaging.destination.name", "shop.traced").timer().count()).isOne();
    }

    @Test
    void healthNamesTheNodeAndTheListeners() {
        assertThat(http("GET", "/actuator/health/sluice").body()).contains("\"status\":\"UP\"",
                CLIENT.status().node().orElseThrow(), "order(shop.orders): RUNNING");
        assertThat(METERS.get("sluice.connected").gauge().value()).isOne();
        assertThat(METERS.get("sluice.listeners").tag("state", "running").gauge().value())
                .isEqualTo(SERVICE.getBean(SluiceListeners.class).statuses().size());
    }

    @Test
    void aBlockedProducerShowsWhileItWaits() {
        TEMPLATE.send("shop.full", "the last that fits");
        CompletableFuture<Receipt> waiting = TEMPLATE.sendAsync("shop.full", "one too many");
        Eventually.until("it is blocked", () -> METERS.get("sluice.send.blocked").gauge().value() == 1);
        assertThat(http("GET", "/actuator/health/sluice").body()).contains("\"blocked\":[\"shop.full\"]");
        waiting.cancel(false);
        Eventually.until("it is withdrawn", () -> METERS.get("sluice.send.blocked").gauge().value() == 0);
    }

    private static SpanData span(String name) {
        Eventually.until("the span " + name + " has ended", () -> find(name).isPresent());
        return find(name).orElseThrow();
    }

    private static Optional<SpanData> find(String name) {
        return SPANS.stream().filter(span -> span.getTraceId().equals(TRACE) && span.getName().equals(name)).findAny();
    }
}

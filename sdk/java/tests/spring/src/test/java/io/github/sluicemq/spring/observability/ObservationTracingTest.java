package io.github.sluicemq.spring.observability;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.Message;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.TraceContext;
import io.github.sluicemq.spring.SharedCluster;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.observation.DefaultMeterObservationHandler;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.micrometer.observation.ObservationRegistry;
import io.micrometer.tracing.handler.PropagatingReceiverTracingObservationHandler;
import io.micrometer.tracing.handler.PropagatingSenderTracingObservationHandler;
import io.micrometer.tracing.otel.bridge.OtelCurrentTraceContext;
import io.micrometer.tracing.otel.bridge.OtelPropagator;
import io.micrometer.tracing.otel.bridge.OtelTracer;
import io.opentelemetry.context.propagation.ContextPropagators;
import io.opentelemetry.extension.trace.propagation.B3Propagator;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.export.SimpleSpanProcessor;
import io.opentelemetry.sdk.trace.export.SpanExporter;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(120)
class ObservationTracingTest {
    private static final String TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
    private static final String PARENT = "00-" + TRACE + "-00f067aa0ba902b7-01";

    private final ObservationRegistry registry = ObservationRegistry.create();

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aServiceThatSpeaksOnlyB3StillJoinsW3cTraces(boolean singleHeader) {
        var otel = SdkTracerProvider.builder().addSpanProcessor(SimpleSpanProcessor.create(SpanExporter.composite()))
                .build().get("test");
        OtelTracer tracer = new OtelTracer(otel, new OtelCurrentTraceContext(), event -> { });
        OtelPropagator b3 = new OtelPropagator(ContextPropagators.create(
                singleHeader ? B3Propagator.injectingSingleHeader() : B3Propagator.injectingMultiHeaders()), otel);
        registry.observationConfig()
                .observationHandler(new PropagatingSenderTracingObservationHandler<>(tracer, b3))
                .observationHandler(new PropagatingReceiverTracingObservationHandler<>(tracer, b3));

        assertThat(relayed()).matches("00-" + TRACE + "-[0-9a-f]{16}-01").isNotEqualTo(PARENT);
    }

    @Test
    void aServiceWithMetersAndNoTracerPassesTheContextOn() {
        addMeters();
        assertThat(relayed()).isEqualTo(PARENT);
    }

    @Test
    void aQueueForEachTenantMakesNoTagForEach() {
        MeterRegistry meters = addMeters();
        ObservationTracing tracing = new ObservationTracing(registry);
        for (int tenant = 0; tenant < 1000; tenant++) {
            tracing.startPublish(Message.toQueue("tenant." + tenant).build(), (name, value) -> { }).end(null);
        }
        assertThat(meters.get("sluice.send").timers()).hasSize(101);
        assertThat(meters.get("sluice.send").tag("messaging.destination.name", "*").timer().count()).isEqualTo(900);
    }

    @SuppressWarnings("deprecation") // Boot 3's Micrometer has only this constructor
    private MeterRegistry addMeters() {
        MeterRegistry meters = new SimpleMeterRegistry();
        registry.observationConfig().observationHandler(new DefaultMeterObservationHandler(meters));
        return meters;
    }

    /** The traceparent of what a handler publishes, whose own message had only W3C's header. */
    private String relayed() {
        Map<String, String> headers = new HashMap<>();
        String servers = SharedCluster.get().servers();
        try (SluiceClient plain = SluiceClient.connect(servers);
                SluiceClient traced = SluiceClient.builder(servers).tracing(new ObservationTracing(registry))
                        .connect()) {
            plain.publish(Message.toQueue("observed.in").header(TraceContext.TRACEPARENT, PARENT).build());
            traced.consume("observed.in", delivery -> traced.publish("observed.out", ""));
            plain.consumer("observed.out").maxMessages(1).start(delivery -> headers.putAll(delivery.headers()))
                    .finished().join();
        }
        return headers.get(TraceContext.TRACEPARENT);
    }
}

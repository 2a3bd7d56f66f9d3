package io.github.sluicemq.spring.observability;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.Message;
import io.github.sluicemq.TraceContext;
import io.github.sluicemq.Tracing;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import io.micrometer.observation.transport.Kind;
import io.micrometer.observation.transport.ReceiverContext;
import io.micrometer.observation.transport.SenderContext;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.BiConsumer;

/** Makes each publish and each handler an observation, from which Micrometer makes a timer and a span. */
final class ObservationTracing implements Tracing {
    private static final String OUTCOME = "outcome";

    private final ObservationRegistry registry;
    private final BoundedNames destinations = new BoundedNames();
    private final BoundedNames sources = new BoundedNames();

    ObservationTracing(ObservationRegistry registry) {
        this.registry = registry;
    }

    @Override
    public Span startPublish(Message message, BiConsumer<String, String> headers) {
        Map<String, String> injected = new LinkedHashMap<>();
        SenderContext<Map<String, String>> context = new SenderContext<>(Map::put, Kind.PRODUCER);
        context.setCarrier(injected);
        context.setRemoteServiceName("sluice");
        Observation observation = describe("send", message.destination(), destinations, context).start();
        B3.read(injected).ifPresent(trace -> injected.putIfAbsent(TraceContext.TRACEPARENT, trace.traceparent()));
        injected.forEach(headers);
        return failure -> stop(observation, failure);
    }

    @Override
    public Span startProcess(String source, Delivery delivery) {
        ReceiverContext<Map<String, String>> context =
                new ReceiverContext<>(ObservationTracing::header, Kind.CONSUMER);
        context.setCarrier(delivery.headers());
        context.setRemoteServiceName("sluice");
        Observation observation = describe("process", source, sources, context)
                .highCardinalityKeyValue("messaging.message.id", Long.toUnsignedString(delivery.id())).start();
        return new Handling(observation, observation.openScope());
    }

    private Observation describe(String operation, String name, BoundedNames names, Observation.Context context) {
        return Observation.createNotStarted("sluice." + operation, () -> context, registry)
                .contextualName(operation + " " + name)
                .lowCardinalityKeyValue("messaging.system", "sluice")
                .lowCardinalityKeyValue("messaging.operation.name", operation)
                .lowCardinalityKeyValue("messaging.operation.type", operation)
                .lowCardinalityKeyValue("messaging.destination.name", names.tagFor(name));
    }

    private static String header(Map<String, String> headers, String name) {
        return name.equals(B3.HEADER) && !headers.containsKey(name)
                ? TraceContext.from(headers).map(B3::write).orElse(null) : headers.get(name);
    }

    private static void stop(Observation observation, Throwable failure) {
        if (failure != null) {
            observation.error(failure);
        }
        observation.stop();
    }

    private record Handling(Observation observation, Observation.Scope scope) implements Span {
        @Override
        public void end(Throwable failure) {
            end(failure == null ? "done" : "failed", failure);
        }

        @Override
        public void endSnoozed() {
            end("snoozed", null);
        }

        private void end(String outcome, Throwable failure) {
            scope.close();
            stop(observation.lowCardinalityKeyValue(OUTCOME, outcome), failure);
        }
    }
}

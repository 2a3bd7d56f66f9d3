package io.github.sluicemq.spring.observability;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.spring.messaging.ListenerStatus;
import io.github.sluicemq.spring.messaging.SluiceListeners;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.Locale;
import org.springframework.beans.factory.ObjectProvider;

/** Gauges of the client and the listeners. None of them asks a node. */
record ClientMetrics(SluiceClient client, ObjectProvider<SluiceListeners> listeners) implements MeterBinder {
    @Override
    public void bindTo(MeterRegistry registry) {
        Gauge.builder("sluice.connected", () -> client.isConnected() ? 1 : 0)
                .description("1 while the client has a node").register(registry);
        Gauge.builder("sluice.send.blocked", () -> client.blockedDestinations().size())
                .description("Queues and topics whose publishes wait for room").register(registry);
        listeners.ifAvailable(all -> {
            for (ListenerStatus.State state : ListenerStatus.State.values()) {
                Gauge.builder("sluice.listeners", () -> all.statuses().stream().filter(s -> s.state() == state).count())
                        .description("Listeners in each state")
                        .tag("state", state.name().toLowerCase(Locale.ROOT)).register(registry);
            }
        });
    }
}

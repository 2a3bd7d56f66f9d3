package io.github.sluicemq.spring.observability;

import io.github.sluicemq.ConnectionStatus;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.spring.messaging.ListenerStatus;
import io.github.sluicemq.spring.messaging.SluiceListeners;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.ObjectProvider;

/** Says how the client and the listeners are, in terms that both lines of Boot can take. It asks no node. */
record HealthCheck(SluiceClient client, ObjectProvider<SluiceListeners> listeners, HealthProperties properties) {
    /** Boot leaves a status that it does not know out of the service's own, so no probe fails by it. */
    private static final String DEGRADED = "DEGRADED";
    private static final int MAX_BLOCKED_SHOWN = 10;

    record Report(String status, Map<String, ?> details) {
    }

    Report run() {
        ConnectionStatus connection = client.status();
        List<ListenerStatus> statuses = listeners.stream().flatMap(all -> all.statuses().stream()).toList();
        Map<String, Object> details = new LinkedHashMap<>();
        connection.node().ifPresent(node -> details.put("node", node));
        connection.failure().ifPresent(failure -> details.put("error", failure.getMessage()));
        details.put("listeners", statuses.stream().map(HealthCheck::describe).toList());
        details.put("blocked", client.blockedDestinations().stream().sorted().limit(MAX_BLOCKED_SHOWN).toList());

        boolean well = connection.connected() && statuses.stream().allMatch(status -> status.failure().isEmpty());
        String trouble = properties.required() ? "DOWN" : DEGRADED;
        return new Report(well ? "UP" : trouble, details);
    }

    private static String describe(ListenerStatus status) {
        return status.name() + ": " + status.state() + status.failure().map(why -> ": " + why.getMessage()).orElse("");
    }
}

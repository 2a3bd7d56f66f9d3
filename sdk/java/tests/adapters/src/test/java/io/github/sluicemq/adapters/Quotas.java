package io.github.sluicemq.adapters;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.nodes.Cluster;
import java.nio.charset.StandardCharsets;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The quotas of one node, for all tests that do it no harm. Each keeps to names of its own. */
final class Quotas {
    static final Cluster CLUSTER = Cluster.start(1);
    /** The properties that connect a service to it, with a timeout that a loaded machine can keep. */
    static final String[] PROPERTIES = {"sluice.servers=" + CLUSTER.servers(), "sluice.guard.timeout=60s"};
    static final String BREAKER = "{'algorithm': 'breaker', 'min_calls': 2, 'window': '1h', 'open_for': '1h'}";
    static final String ONE_AT_A_TIME = "{'algorithm': 'concurrency', 'limit': 1}";

    private static final SluiceClient CLIENT = SluiceClient.connect(CLUSTER.servers());

    private Quotas() {
    }

    /** Defines a quota by its settings as JSON, with single quotes for double ones. */
    static void define(String name, String settings) {
        String change = ("{'set': {'quotas': {'" + name + "': " + settings + "}}}").replace('\'', '"');
        var answer = CLIENT.request("PATCH", "/v1/policy", change.getBytes(StandardCharsets.UTF_8));
        if (!answer.isSuccessful()) {
            throw new AssertionError(answer.text());
        }
    }

    static String show(String name) {
        return CLIENT.request("GET", "/v1/quotas/" + name).text();
    }

    /** What is spent of a quota with one counter, or the permits that it has out. */
    static long used(String name) {
        Matcher used = Pattern.compile("\"used\":\\s*(\\d+)").matcher(show(name));
        return used.find() ? Long.parseLong(used.group(1)) : 0;
    }

    static boolean isOpen(String breaker) {
        return Pattern.compile("\"state\":\\s*\"open\"").matcher(show(breaker)).find();
    }
}

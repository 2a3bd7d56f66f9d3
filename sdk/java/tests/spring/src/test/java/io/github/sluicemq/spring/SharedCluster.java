package io.github.sluicemq.spring;

import io.github.sluicemq.nodes.Cluster;
import java.util.ArrayList;
import java.util.List;

/** One node for all tests that do it no harm. Each keeps to names of its own, and none replaces the policy. */
public final class SharedCluster {
    private static final Cluster CLUSTER = Cluster.start(1);

    private SharedCluster() {
    }

    public static Cluster get() {
        return CLUSTER;
    }

    /** The properties that connect a service to it, with a timeout that a loaded machine can keep. */
    public static String[] properties() {
        return new String[] {"sluice.servers=" + CLUSTER.servers(), "sluice.guard.timeout=60s"};
    }

    /** Defines a quota by the flags of {@code sluice quota set}, such as {@code "--rate 2/h --per key"}. */
    public static void quota(String name, String flags) {
        List<String> command = new ArrayList<>(List.of("quota", "set", name));
        command.addAll(List.of(flags.split(" ")));
        CLUSTER.cli(command.toArray(String[]::new));
    }
}

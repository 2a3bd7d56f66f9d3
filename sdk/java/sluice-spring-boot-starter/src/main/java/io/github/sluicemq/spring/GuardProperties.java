package io.github.sluicemq.spring;

import io.github.sluicemq.guard.OutagePolicy;
import java.time.Duration;
import java.util.Map;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * What quotas do while the cluster cannot be reached.
 *
 * @param timeout How long the cluster may take to answer, beyond any wait for room, before it counts as unreachable.
 * @param outage What stands in for a quota meanwhile: "refuse", "allow", "rate 20/s" or "concurrency 8".
 * @param quotas Timeout and outage policy of single quotas, by name. Case and punctuation need not match.
 */
@ConfigurationProperties("sluice.guard")
public record GuardProperties(
        @DefaultValue("2s") Duration timeout,
        @DefaultValue("refuse") OutagePolicy outage,
        @DefaultValue Map<String, Quota> quotas) {

    /**
     * Where one quota differs from the others.
     *
     * @param timeout Timeout of this quota.
     * @param outage What stands in for this quota. A local limit counts its costs, and settles its estimates.
     */
    public record Quota(Duration timeout, OutagePolicy outage) {
    }
}

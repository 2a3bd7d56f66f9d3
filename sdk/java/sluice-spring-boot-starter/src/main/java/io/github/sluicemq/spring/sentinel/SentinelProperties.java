package io.github.sluicemq.spring.sentinel;

import java.util.Map;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * How Sentinel's cluster rules become quotas.
 *
 * @param enabled Whether Sluice is Sentinel's token client. By default it is, unless Sentinel has a client or server.
 * @param prefix First word of the names of the quotas that are defined from rules, as in "sentinel.flow.101".
 * @param instances Number of instances, by which the count of a rule with the threshold type AVG_LOCAL is multiplied.
 * @param quotas Quotas of your own, by flow id. Such a quota is the limit, and the rule's count only its fallback.
 */
@ConfigurationProperties(prefix = "sluice.sentinel", ignoreUnknownFields = false)
public record SentinelProperties(
        Boolean enabled,
        @DefaultValue("sentinel") String prefix,
        Integer instances,
        @DefaultValue Map<Long, String> quotas) {

    /** Refuses what could only make quotas that admit nothing. */
    public SentinelProperties {
        if (instances != null && instances < 1) {
            throw new IllegalArgumentException("sluice.sentinel.instances is " + instances + "; give 1 or more");
        }
        if (!prefix.matches("[\\w-]+(\\.[\\w-]+)*")) {
            throw new IllegalArgumentException("sluice.sentinel.prefix is \"" + prefix
                    + "\"; use words of letters, digits and dashes, with dots between");
        }
    }
}

package io.github.sluicemq.spring.sentinel;

import java.util.Map;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * How Sentinel's cluster rules become quotas.
 *
 * @param enabled Whether Sluice is Sentinel's token client. By default it is, unless Sentinel has a client or server.
 * @param prefix First word of the names of the quotas that are defined from rules, as in "sentinel.flow.101".
 * @param quotas Quotas of your own, by flow id. Such a quota is the limit, and the rule's count only its fallback.
 */
@ConfigurationProperties(prefix = "sluice.sentinel", ignoreUnknownFields = false)
public record SentinelProperties(
        Boolean enabled,
        @DefaultValue("sentinel") String prefix,
        @DefaultValue Map<Long, String> quotas) {

    /** Refuses a prefix that no quota's name can have. */
    public SentinelProperties {
        if (!prefix.matches("[\\w-]+(\\.[\\w-]+)*")) {
            throw new IllegalArgumentException("sluice.sentinel.prefix is \"" + prefix
                    + "\"; use words of letters, digits and dashes, with dots between");
        }
    }
}

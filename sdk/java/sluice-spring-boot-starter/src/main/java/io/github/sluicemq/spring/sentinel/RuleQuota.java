package io.github.sluicemq.spring.sentinel;

import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.guard.Keys;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The quota that stands for one version of a rule: one that the user has named, or else one defined from the rule. */
final class RuleQuota {
    private static final Logger LOG = LoggerFactory.getLogger(RuleQuota.class);
    /** Keeps a count that means "no limit" within what a quota can hold. */
    private static final BigDecimal MAX_COUNT = BigDecimal.valueOf(Integer.MAX_VALUE);

    private final ClusterRule rule;
    private final int instances;
    /** Null if the rule cannot be served. */
    private final QuotaRequest request;
    /** Null unless the quota is defined from the rule. */
    private final QuotaDefinition definition;

    /** The future is the end of an earlier version's writing, which this one's must follow. */
    RuleQuota(ClusterRule rule, SentinelProperties properties, SluiceClient client, Duration patience,
            CompletableFuture<Void> earlier) {
        this.rule = rule;
        instances = rule.perInstance() && properties.instances() != null ? properties.instances() : 1;
        String own = properties.quotas().get(rule.flowId());
        if (own != null) {
            LOG.info("{} is limited by the quota \"{}\", and by its own count only as a local fallback", rule, own);
            request = QuotaRequest.of(own);
            definition = null;
        } else if (rule.perInstance() && properties.instances() == null) {
            LOG.error("{} has a count for each instance (AVG_LOCAL), and their number is not known, so {}; set "
                    + "sluice.sentinel.instances, or give the rule the threshold type GLOBAL", rule,
                    rule.fallsBack() ? "each instance checks it alone" : "its calls are blocked");
            request = null;
            definition = null;
        } else {
            String name = properties.prefix() + "." + rule.kind().name().toLowerCase(Locale.ROOT) + "." + rule.flowId();
            request = QuotaRequest.of(name);
            definition = new QuotaDefinition(client, name, settings(), patience, earlier);
        }
    }

    ClusterRule rule() {
        return rule;
    }

    boolean isServed() {
        return request != null;
    }

    /** Whether the rule's count is 0 for the key, which a quota's own rate cannot be. */
    boolean admitsNothing(String key) {
        Integer item = rule.items().get(key);
        return definition != null && total(item == null ? rule.count() : BigDecimal.valueOf(item)) == 0;
    }

    /** Returns once the quota is as the rule says, or after a short wait for that. */
    QuotaRequest request() {
        if (definition != null) {
            definition.await();
        }
        return request;
    }

    /** The cluster does not have the quota, as after a {@code sluice apply} of a file without it. */
    void missing() {
        if (definition != null) {
            definition.forget();
        }
    }

    CompletableFuture<Void> written() {
        return definition == null ? CompletableFuture.completedFuture(null) : definition.written();
    }

    private String settings() {
        long count = Math.max(total(rule.count()), 1);
        return switch (rule.kind()) {
            case THREADS -> """
                    {"algorithm": "concurrency", "limit": %s}""".formatted(count);
            case FLOW -> """
                    {"algorithm": "sliding-window", "rate": "%s"}""".formatted(rate(count));
            case PARAM -> """
                    {"algorithm": "sliding-window", "rate": "%s", "per": "key", "overrides": {%s}}"""
                    .formatted(rate(count), overrides());
        };
    }

    private String overrides() {
        return rule.items().entrySet().stream()
                .map(item -> quote(Keys.bounded(item.getKey())) + ": {\"rate\": \""
                        + rate(total(BigDecimal.valueOf(item.getValue()))) + "\"}")
                .collect(Collectors.joining(", "));
    }

    private String rate(long count) {
        return count + "/" + rule.periodMillis() + "ms";
    }

    private long total(BigDecimal count) {
        return count.multiply(BigDecimal.valueOf(instances)).min(MAX_COUNT).longValue();
    }

    private static String quote(String text) {
        return text.chars()
                .mapToObj(c -> c < ' ' || c == '"' || c == '\\' ? "\\u%04x".formatted(c) : String.valueOf((char) c))
                .collect(Collectors.joining("", "\"", "\""));
    }
}

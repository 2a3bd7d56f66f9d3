package io.github.sluicemq.spring.sentinel;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.guard.Keys;
import java.math.BigDecimal;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The quota that stands for one version of a rule: one that the user has named, or else one defined from the rule. */
final class RuleQuota {
    private static final Logger LOG = LoggerFactory.getLogger(RuleQuota.class);
    /**
     * The quota of an AVG_LOCAL rule holds one instance's count in millionths, and a call costs a million divided by
     * the number of instances. So the limit follows that number with no change of the policy.
     */
    private static final long PARTS = 1_000_000;
    /** Keeps a count that means "no limit" within what a quota can hold, also in millionths. */
    private static final BigDecimal MAX_COUNT = BigDecimal.valueOf(1_000_000_000);
    private static final Pattern NOT_PLAIN = Pattern.compile("[^\\p{L}\\p{N}_.:/@-]");
    private static final int MAX_OVERRIDE_BYTES = 255;

    private final ClusterRule rule;
    private final String name;
    private final LocalCount local;
    /** Null unless the quota is defined from the rule. */
    private final QuotaDefinition definition;

    /** The future is the end of an earlier version's writing, which this one's must follow. */
    RuleQuota(ClusterRule rule, SentinelProperties properties, SluiceClient client, Duration patience,
            CompletableFuture<Void> earlier) {
        this.rule = rule;
        local = new LocalCount(rule);
        String own = properties.quotas().get(rule.flowId());
        if (own != null) {
            LOG.info("{} is limited by the quota \"{}\", and by its own count only as a local fallback", rule, own);
            name = own;
            definition = null;
        } else {
            name = properties.prefix() + "." + rule.kind().name().toLowerCase(Locale.ROOT) + "." + rule.flowId()
                    + (rule.perInstance() ? ".avg" : "");
            definition = new QuotaDefinition(client, name, settings(), patience, earlier);
        }
    }

    ClusterRule rule() {
        return rule;
    }

    LocalCount local() {
        return local;
    }

    boolean isUsersOwn() {
        return definition == null;
    }

    boolean growsWithInstances() {
        return !isUsersOwn() && rule.perInstance();
    }

    /** Whether the rule's count is 0 for the value, which a quota's own rate cannot be. */
    boolean admitsNothing(String value) {
        return !isUsersOwn() && units(rule.countOf(value)) == 0;
    }

    /** Returns once the quota is as the rule says, or after a short wait for that. */
    QuotaRequest request(String value, int count, long instances) {
        QuotaRequest request = QuotaRequest.of(name).cost(count);
        if (isUsersOwn()) {
            return request.key(value);
        }
        definition.await();
        request = request.key(keyOf(value));
        // An outage policy's local limit goes on counting the request's own cost.
        return rule.perInstance() ? request.costFor(name, count * PARTS / instances) : request;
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
        long count = Math.max(units(rule.count()), 1);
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
        Map<String, String> rates = new TreeMap<>();
        rule.items().keySet().forEach(value -> rates.put(keyOf(value), rate(units(rule.countOf(value)))));
        return rates.entrySet().stream()
                .map(item -> "\"%s\": {\"rate\": \"%s\"}".formatted(item.getKey(), item.getValue()))
                .collect(Collectors.joining(", "));
    }

    private String rate(long count) {
        return count + "/" + rule.periodMillis() + "ms";
    }

    private long units(BigDecimal count) {
        return count.min(MAX_COUNT).multiply(BigDecimal.valueOf(rule.perInstance() ? PARTS : 1)).longValue();
    }

    /** A key that an override may have, and that JSON carries as it is. A last % is no part of an encoded value. */
    private static String keyOf(String value) {
        String key = NOT_PLAIN.matcher(value)
                .replaceAll(match -> URLEncoder.encode(match.group(), UTF_8).replace("*", "%2A"));
        return key.isEmpty() || key.getBytes(UTF_8).length > MAX_OVERRIDE_BYTES ? Keys.bounded(key + "%") : key;
    }
}

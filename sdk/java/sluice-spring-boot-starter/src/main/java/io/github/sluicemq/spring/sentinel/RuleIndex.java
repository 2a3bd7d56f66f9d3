package io.github.sluicemq.spring.sentinel;

import io.github.sluicemq.SluiceClient;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The quota of each rule, by flow id. Sentinel tells nobody of a change, so calls read its rules again when due. */
final class RuleIndex {
    private static final Logger LOG = LoggerFactory.getLogger(RuleIndex.class);
    private static final long MAX_AGE = Duration.ofSeconds(1).toNanos();

    private final SluiceClient client;
    private final SentinelProperties properties;
    private final Duration patience;
    private final Supplier<List<ClusterRule>> source;
    private final Lock lock = new ReentrantLock();
    private volatile Map<Long, RuleQuota> quotas = Map.of();
    private volatile long readAt = System.nanoTime();

    RuleIndex(SluiceClient client, SentinelProperties properties, Duration patience,
            Supplier<List<ClusterRule>> source) {
        this.client = client;
        this.properties = properties;
        this.patience = patience;
        this.source = source;
    }

    Optional<RuleQuota> find(long flowId) {
        if (isStale(flowId)) {
            lock.lock();
            try {
                if (isStale(flowId)) {
                    read();
                }
            } finally {
                lock.unlock();
            }
        }
        return Optional.ofNullable(quotas.get(flowId));
    }

    boolean needsInstanceCount() {
        return source.get().stream()
                .anyMatch(rule -> rule.perInstance() && !properties.quotas().containsKey(rule.flowId()));
    }

    private boolean isStale(long flowId) {
        return System.nanoTime() - readAt > MAX_AGE || !quotas.containsKey(flowId);
    }

    private void read() {
        Map<Long, RuleQuota> next = new HashMap<>();
        for (ClusterRule rule : source.get()) {
            RuleQuota known = quotas.get(rule.flowId());
            if (next.containsKey(rule.flowId())) {
                if (known == null) {
                    LOG.warn("{} shares its flow id, and so the quota of the other rule; give each its own", rule);
                }
            } else if (known != null && known.rule().equals(rule)) {
                next.put(rule.flowId(), known);
            } else {
                next.put(rule.flowId(), new RuleQuota(rule, properties, client, patience,
                        known == null ? CompletableFuture.completedFuture(null) : known.written()));
            }
        }
        quotas = next;
        readAt = System.nanoTime();
    }
}

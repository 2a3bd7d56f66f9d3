package io.github.sluicemq.spring.sentinel;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Checks a rule's count in this process. Sentinel does that only for a rule with {@code fallbackToLocalWhenFail}. */
final class LocalCount {
    /** Beyond this the value that has been idle longest is forgotten, as in Sentinel's own check. */
    private static final int MAX_VALUES = 10_000;

    private final ClusterRule rule;
    private final Map<String, Level> levels = new LinkedHashMap<>(16, 0.75f, true);

    LocalCount(ClusterRule rule) {
        this.rule = rule;
    }

    synchronized boolean tryAcquire(String value, int units) {
        long now = System.nanoTime();
        double limit = rule.countOf(value).doubleValue();
        Level level = levels.getOrDefault(value, new Level(0, now));
        double periods = rule.kind() == ClusterRule.Kind.THREADS ? 0
                : (double) (now - level.at()) / TimeUnit.MILLISECONDS.toNanos(rule.periodMillis());
        double used = Math.max(level.used() - periods * limit, 0) + units;
        if (used > limit) {
            return false;
        }
        levels.put(value, new Level(used, now));
        if (levels.size() > MAX_VALUES) {
            levels.remove(levels.keySet().iterator().next());
        }
        return true;
    }

    /** Only a rule by thread count gets its units back. */
    synchronized void release(String value, int units) {
        if (rule.kind() == ClusterRule.Kind.THREADS) {
            levels.computeIfPresent(value, (same, level) -> new Level(level.used() - units, level.at()));
        }
    }

    private record Level(double used, long at) {
    }
}

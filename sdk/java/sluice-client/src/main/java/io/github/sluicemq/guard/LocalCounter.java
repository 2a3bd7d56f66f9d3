package io.github.sluicemq.guard;

import io.github.sluicemq.Grant;
import java.time.Duration;

/** What one key has spent of a local limit. Under a rate that drains with time, and otherwise as calls end. */
final class LocalCounter {
    private static final double NANOS_PER_MILLI = 1e6;

    private final OutagePolicy policy;
    private double spent;
    private long updated;

    LocalCounter(OutagePolicy policy, long now) {
        this.policy = policy;
        updated = now;
    }

    /** Brings it up to date. The other methods go by the time that this was last given. */
    LocalCounter at(long now) {
        if (isRate()) {
            spent = Math.max(spent - (double) (now - updated) * policy.limit / policy.period.toNanos(), 0);
        }
        updated = now;
        return this;
    }

    boolean isRate() {
        return policy.kind == OutagePolicy.Kind.RATE;
    }

    boolean isIdle() {
        return spent == 0;
    }

    /** How long until the cost fits; zero if it does now. A cost of 0 needs something to be left. */
    Duration waitFor(long cost) {
        double excess = spent + Math.max(cost, 1) - policy.limit;
        if (excess <= 0) {
            return Duration.ZERO;
        }
        return isRate() ? timeToDrain(excess) : RefusedException.VAGUE_RETRY;
    }

    void add(long units) {
        spent = Math.max(spent + units, 0);
    }

    /** Corrects an estimate. What has drained since it was charged does not come back a second time. */
    void settle(long estimate, long used, long chargedAt) {
        double drained = (double) (updated - chargedAt) * policy.limit / policy.period.toNanos();
        add(used >= estimate ? used - estimate : -(long) Math.max(estimate - Math.max(used, drained), 0));
    }

    Grant describe(String quota) {
        return new Grant(quota, policy.limit, (long) Math.max(policy.limit - spent, 0),
                isRate() ? timeToDrain(spent) : Duration.ZERO);
    }

    private Duration timeToDrain(double units) {
        return Duration.ofMillis((long) Math.ceil(units * policy.period.toNanos() / policy.limit / NANOS_PER_MILLI));
    }
}

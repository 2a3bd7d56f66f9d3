package io.github.sluicemq.guard;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** A permit of the cluster. */
record ClusterLease(Permit permit, Duration timeout, OutageDetector outage, ErrorLog errors) implements Lease {
    /** How long the guard goes on trying to settle. It outlasts a failover. */
    private static final Duration SETTLE_TIMEOUT = Duration.ofSeconds(30);

    /** The caller waits for a settlement as it did for its grant, so that its next call finds the real cost charged. */
    @Override
    public CompletableFuture<Void> end(QuotaRequest request, Permit.Outcome outcome, Map<String, Long> used) {
        if (used.isEmpty()) {
            permit.release(outcome);
            return CompletableFuture.completedFuture(null);
        }
        CompletableFuture<Void> settled = permit.settleAsync(used, outcome)
                .orTimeout(SETTLE_TIMEOUT.toNanos(), NANOSECONDS)
                .exceptionally(failure -> {
                    errors.add("A call's real cost could not be settled, so its estimate stays spent", request,
                            failure);
                    permit.release(outcome);
                    return null;
                });
        return outage.hasLasted(timeout) ? CompletableFuture.completedFuture(null)
                : settled.copy().completeOnTimeout(null, timeout.toNanos(), NANOSECONDS);
    }
}

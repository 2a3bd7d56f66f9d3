package io.github.sluicemq.guard;

import static java.util.Objects.requireNonNull;

import io.github.sluicemq.Grant;
import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** A call that a guard has admitted. Leave it when the work ends, from any thread. Only the first leaving counts. */
public final class Pass implements AutoCloseable {
    private final QuotaRequest request;
    private final Grant grant;
    private final boolean duringOutage;
    private final Lease lease;
    private final Map<String, Long> used = new HashMap<>();
    private boolean left;

    Pass(QuotaRequest request, Grant grant, boolean duringOutage, Lease lease) {
        this.request = request;
        this.grant = grant;
        this.duringOutage = duringOutage;
        this.lease = lease;
    }

    /** The state of the tightest quota. */
    public Grant grant() {
        return grant;
    }

    /** Whether an {@link OutagePolicy} admitted the call, and not the cluster. */
    public boolean duringOutage() {
        return duringOutage;
    }

    /** {@code RateLimit-Policy} and {@code RateLimit} for a response, or none if no quota has a count to report. */
    public Map<String, String> headers() {
        return RateLimitHeaders.of(grant, Duration.ZERO);
    }

    /**
     * Reports what the call has really used of a quota that it reserved from. The last report is settled on leaving.
     * With none, the estimate stays spent.
     */
    public synchronized void used(String quota, long units) {
        if (!request.isReservation() || !request.quotas().contains(quota)) {
            throw new IllegalArgumentException(
                    "the call has no estimate for quota \"" + quota + "\"; ask for a reservation of it");
        }
        if (units < 0 || units > Requests.MAX_COST) {
            throw new IllegalArgumentException(units + " cannot have been used; give 0 to " + Requests.MAX_COST);
        }
        if (left) {
            throw new IllegalStateException("the call has ended, so its cost for quota \"" + quota
                    + "\" stays as it was; report before it ends");
        }
        used.put(quota, units);
    }

    /**
     * Gives back the call's permits, and tells a breaker the outcome. It blocks only to settle what was
     * {@linkplain #used used}, and for at most the guard's timeout, after which the guard goes on by itself.
     */
    public void leave(Permit.Outcome outcome) {
        leaveAsync(outcome).join();
    }

    /** Like {@link #leave}, and never blocks. The future never fails. */
    public CompletableFuture<Void> leaveAsync(Permit.Outcome outcome) {
        requireNonNull(outcome, "outcome");
        synchronized (this) {
            if (left) {
                return CompletableFuture.completedFuture(null);
            }
            left = true;
        }
        return lease.end(request, outcome, used);
    }

    /** Leaves as a failure: a block that ends before it has called {@link #leave} has thrown. */
    @Override
    public void close() {
        leave(Permit.Outcome.FAILED);
    }
}

package io.github.sluicemq.spring.gateway;

import io.github.sluicemq.QuotaRequest;
import java.time.Duration;
import java.util.Objects;

/** What one route asks for each request. Its properties are the filter's args under {@code sluice-rate-limiter}. */
public final class RouteQuota {
    private String quota = "";
    private long cost = 1;
    private Duration maxWait = Duration.ZERO;

    /** Names the quota, or several with commas between, which are all charged or none. Required. */
    public RouteQuota setQuota(String quota) {
        this.quota = Objects.requireNonNull(quota, "quota");
        return this;
    }

    /** The units that a request costs; 1 by default. */
    public RouteQuota setCost(long cost) {
        this.cost = cost;
        return this;
    }

    /** How long a request may wait for room. By default it is refused at once. */
    public RouteQuota setMaxWait(Duration maxWait) {
        this.maxWait = Objects.requireNonNull(maxWait, "maxWait");
        return this;
    }

    QuotaRequest request() {
        if (quota.isBlank()) {
            throw new IllegalArgumentException("no quota is named; give the argument sluice-rate-limiter.quota");
        }
        return QuotaRequest.of(quota).cost(cost).maxWait(maxWait);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof RouteQuota that && quota.equals(that.quota) && cost == that.cost
                && maxWait.equals(that.maxWait);
    }

    @Override
    public int hashCode() {
        return Objects.hash(quota, cost, maxWait);
    }
}

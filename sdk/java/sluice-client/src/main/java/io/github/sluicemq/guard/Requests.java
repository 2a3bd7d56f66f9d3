package io.github.sluicemq.guard;

import io.github.sluicemq.QuotaRequest;

/** Keeps what callers send within what a node reads, as it would refuse the rest as a mistake. */
final class Requests {
    /** The most that a quota counts. */
    static final long MAX_COST = 1_000_000_000_000_000L;
    /** No quota has this name, so it has the key and the cost of the request itself. */
    private static final String ANY_QUOTA = "";

    private Requests() {
    }

    /** The request's own cost, which is that of each quota that has no other. */
    static long cost(QuotaRequest request) {
        return request.costOf(ANY_QUOTA);
    }

    /** Hashes long keys, and caps costs. */
    static QuotaRequest bounded(QuotaRequest request) {
        QuotaRequest bounded = request.cost(Math.min(cost(request), MAX_COST));
        if (Keys.isTooLong(request.keyOf(ANY_QUOTA))) {
            bounded = bounded.key(Keys.bounded(request.keyOf(ANY_QUOTA)));
        }
        for (String quota : request.quotas()) {
            if (Keys.isTooLong(bounded.keyOf(quota))) {
                bounded = bounded.keyFor(quota, Keys.bounded(bounded.keyOf(quota)));
            }
            if (bounded.costOf(quota) > MAX_COST) {
                bounded = bounded.costFor(quota, MAX_COST);
            }
        }
        return bounded;
    }
}

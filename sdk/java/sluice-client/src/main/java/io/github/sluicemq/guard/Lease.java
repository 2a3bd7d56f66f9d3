package io.github.sluicemq.guard;

import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** What a pass holds, of the cluster or of its stand-in. */
interface Lease {
    /** Is called once, and does not block. The future completes when the caller need wait no more, and never fails. */
    CompletableFuture<Void> end(QuotaRequest request, Permit.Outcome outcome, Map<String, Long> used);
}

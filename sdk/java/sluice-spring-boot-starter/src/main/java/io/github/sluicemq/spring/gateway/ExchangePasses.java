package io.github.sluicemq.spring.gateway;

import io.github.sluicemq.Permit.Outcome;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.Pass;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.http.server.reactive.ServerHttpResponse;

/** The passes that one exchange holds, by key. */
final class ExchangePasses {
    private final ServerHttpResponse response;
    private final Map<String, CompletableFuture<Pass>> passes = new ConcurrentHashMap<>();
    private final CompletableFuture<Outcome> ended = new CompletableFuture<>();

    ExchangePasses(ServerHttpResponse response) {
        this.response = response;
    }

    ServerHttpResponse response() {
        return response;
    }

    /** A Retry filter asks again for each attempt. The exchange keeps its pass, or its own permit would refuse it. */
    CompletableFuture<Pass> enter(Guard guard, QuotaRequest request, String key) {
        CompletableFuture<Pass> earlier = passes.get(key);
        if (earlier != null && !earlier.isCompletedExceptionally()) {
            return earlier;
        }
        CompletableFuture<Pass> entered = guard.enterAsync(request.key(key));
        passes.put(key, entered);
        entered.thenAcceptBoth(ended, Pass::leaveAsync);
        return entered;
    }

    /** Leaves the passes, and any that is granted later. */
    void end(Outcome outcome) {
        ended.complete(outcome);
    }
}

package io.github.sluicemq.spring.quota;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.sluicemq.ApiResponse;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.spring.RateLimited;
import java.net.HttpURLConnection;
import java.net.URLEncoder;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Warns where an annotation and the cluster's policy disagree about keys, as all callers then share one counter. */
final class KeyCheck {
    private static final Logger LOG = LoggerFactory.getLogger(RateLimited.class);

    private final Supplier<SluiceClient> client;

    KeyCheck(Supplier<SluiceClient> client) {
        this.client = client;
    }

    /** Asks in the background. The quotas have just granted a call, so they exist and the user may acquire them. */
    void run(Declaration declaration, Charge charge) {
        CompletionStage<List<String>> perKey = CompletableFuture.completedFuture(new ArrayList<>());
        for (String quota : charge.quotas()) {
            perKey = perKey.thenCompose(found -> isPerKey(quota).thenApply(yes -> {
                if (yes) {
                    found.add(quota);
                }
                return found;
            }));
        }
        perKey.whenComplete((found, failure) -> {
            if (failure != null) {
                LOG.debug("{}: cannot learn whether its quotas are per key", declaration, failure);
            } else if (charge.hasKey() && found.isEmpty()) {
                LOG.warn("{}: its key has no effect, as none of the quotas {} is per key; set one with --per key",
                        declaration, charge.quotas());
            } else if (!charge.hasKey() && !found.isEmpty()) {
                LOG.warn("{}: all callers share one counter, as it has no key for the quotas {}, which are per key;"
                        + " give it a key", declaration, found);
            }
        });
    }

    /**
     * The right to acquire lets a user read a key's balance, which a quota with one counter does not have. That of a
     * quota per user is denied, except to a user who may read the quota's rule too.
     */
    private CompletionStage<Boolean> isPerKey(String quota) {
        String path = "/v1/quotas/" + URLEncoder.encode(quota, UTF_8);
        return get(path + "?key=").thenCompose(balance -> switch (balance.status()) {
            case HttpURLConnection.HTTP_OK -> get(path).thenApply(rule -> !rule.text().contains("\"per\":\"user\""));
            case HttpURLConnection.HTTP_BAD_REQUEST, HttpURLConnection.HTTP_FORBIDDEN ->
                CompletableFuture.completedFuture(false);
            default -> CompletableFuture.failedFuture(new IllegalStateException(balance.text()));
        });
    }

    private CompletableFuture<ApiResponse> get(String path) {
        return client.get().requestAsync("GET", path, new byte[0]);
    }
}

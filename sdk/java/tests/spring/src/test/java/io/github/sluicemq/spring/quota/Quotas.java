package io.github.sluicemq.spring.quota;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.ApiResponse;
import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.nodes.Eventually;
import java.time.Duration;

/** The quotas of these tests, which are all per key, and what the cluster knows of them. */
final class Quotas {
    private static final String POLICY = """
            {"set": {"quotas": {
                "twice": {"rate": "2/d", "per": "key"},
                "credits": {"rate": "100/d", "per": "key"},
                "slot": {"algorithm": "concurrency", "limit": 1, "per": "key"},
                "fuse": {"algorithm": "breaker", "min_calls": 1, "open_for": "1h", "per": "key"}
            }}}""";

    private final SluiceClient client;

    Quotas(SluiceClient client) {
        this.client = client;
        ApiResponse response = client.request("PATCH", "/v1/policy", POLICY.getBytes(UTF_8));
        assertThat(response.isSuccessful()).as(response.text()).isTrue();
    }

    long remaining(String quota, String key) {
        return client.tryAcquire(QuotaRequest.of(quota).key(key).cost(0)).grant().remaining();
    }

    boolean isSlotHeld(String key) {
        return !admits("slot", key, Duration.ZERO);
    }

    /** Waits until the key's slot is free, which is when its call has told its outcome too. */
    boolean hasFailed(String key) {
        assertThat(admits("slot", key, Eventually.PATIENCE)).as("the slot is given back").isTrue();
        return !admits("fuse", key, Duration.ZERO);
    }

    private boolean admits(String quota, String key, Duration wait) {
        try {
            client.hold(QuotaRequest.of(quota).key(key).maxWait(wait)).release(Permit.Outcome.ABANDONED);
            client.flush();
            return true;
        } catch (SluiceException.QuotaRefusal e) {
            return false;
        }
    }
}

package com.example.notifications;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.sluicemq.ApiResponse;
import io.github.sluicemq.SluiceClient;
import jakarta.annotation.PostConstruct;
import org.springframework.stereotype.Component;

/** Sets the retries and the quota before the listeners start. An operator would do it once, by {@code sluice apply}. */
@Component
class Policy {
    private static final String CHANGE = """
            {"set": {
                "queues": {"notify": {"retry_queue": "notify.retry", "backoff": "100ms", "max_attempts": 4}},
                "quotas": {"merchant": {"rate": "500/s", "per": "key"}}
            }}""";

    private final SluiceClient client;

    Policy(SluiceClient client) {
        this.client = client;
    }

    @PostConstruct
    void apply() {
        ApiResponse response = client.request("PATCH", "/v1/policy", CHANGE.getBytes(UTF_8));
        if (!response.isSuccessful()) {
            throw new IllegalStateException("the cluster refused the policy: " + response.text());
        }
    }
}

package io.github.sluicemq.spring.sentinel;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.github.sluicemq.ApiResponse;
import io.github.sluicemq.SluiceClient;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes one quota into the cluster's policy, at its first use. It writes again only after a failure or if the quota
 * has gone, so that instances which disagree about a rule do not take turns.
 */
final class QuotaDefinition {
    private static final Logger LOG = LoggerFactory.getLogger(QuotaDefinition.class);
    private static final Duration WRITE_TIMEOUT = Duration.ofSeconds(30);
    private static final Duration AFTER_FAILURE = Duration.ofSeconds(1);
    private static final Duration AFTER_REFUSAL = Duration.ofMinutes(1);
    private static final int BAD_REQUEST = 400;
    private static final int SERVER_ERROR = 500;

    private final SluiceClient client;
    private final String name;
    private final String settings;
    private final Duration patience;
    /** The end of the latest attempt. It never fails. */
    private volatile CompletableFuture<Void> written;
    /** What calls wait for. Only the first attempt has it, so that an outage holds up calls once. */
    private volatile CompletableFuture<Void> awaited;
    private volatile boolean wanted = true;
    private volatile long notBefore = System.nanoTime();

    QuotaDefinition(SluiceClient client, String name, String settings, Duration patience,
            CompletableFuture<Void> earlier) {
        this.client = client;
        this.name = name;
        this.settings = settings;
        this.patience = patience;
        written = earlier;
    }

    void await() {
        if (isDue()) {
            begin();
        }
        awaited.join();
    }

    /** A node may not have applied a write that has just ended, so this leaves a pause after one. */
    void forget() {
        if (written.isDone() && System.nanoTime() - notBefore >= 0) {
            wanted = true;
        }
    }

    CompletableFuture<Void> written() {
        return written;
    }

    private boolean isDue() {
        return awaited == null || wanted && written.isDone() && System.nanoTime() - notBefore >= 0;
    }

    private synchronized void begin() {
        if (!isDue()) {
            return;
        }
        wanted = false;
        written = written.thenCompose(nothing -> write()).handle(this::conclude);
        if (awaited == null) {
            awaited = written.copy().completeOnTimeout(null, patience.toNanos(), NANOSECONDS);
        }
    }

    /** Setting only adds overrides, so the old ones are unset, which is refused while there is no such quota. */
    private CompletableFuture<ApiResponse> write() {
        String set = "\"set\": {\"quotas\": {\"%s\": %s}}".formatted(name, settings);
        String unset = "\"unset\": [{\"section\": \"quotas\", \"name\": \"%s\", \"key\": \"overrides\"}]"
                .formatted(name);
        return patch(unset + ", " + set).thenCompose(
                answer -> answer.status() == BAD_REQUEST ? patch(set) : CompletableFuture.completedFuture(answer));
    }

    private CompletableFuture<ApiResponse> patch(String members) {
        return client.requestAsync("PATCH", "/v1/policy", ("{" + members + "}").getBytes(UTF_8))
                .orTimeout(WRITE_TIMEOUT.toNanos(), NANOSECONDS);
    }

    private Void conclude(ApiResponse answer, Throwable failure) {
        boolean refused = failure == null && !answer.isSuccessful() && answer.status() < SERVER_ERROR;
        notBefore = System.nanoTime() + (refused ? AFTER_REFUSAL : AFTER_FAILURE).toNanos();
        wanted = failure != null || !answer.isSuccessful();
        if (refused) {
            LOG.error("The quota \"{}\" cannot be defined for Sentinel. If it exists and may be acquired, it stays "
                    + "as it is; otherwise each instance checks the rule's count by itself: {}", name,
                    answer.text().strip());
        } else if (!wanted) {
            LOG.info("The quota \"{}\" is defined for Sentinel", name);
        }
        return null;
    }
}

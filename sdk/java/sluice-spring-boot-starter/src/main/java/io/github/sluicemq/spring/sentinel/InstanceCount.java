package io.github.sluicemq.spring.sentinel;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.guard.Keys;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Counts the connected instances of a service. Each holds a permit of one concurrency quota, and learns how many are
 * out by taking its own anew. That also brings back one that ended with its connection, or with a deleted quota.
 */
final class InstanceCount implements AutoCloseable {
    static final Duration INTERVAL = Duration.ofSeconds(1);
    private static final Logger LOG = LoggerFactory.getLogger(InstanceCount.class);
    private static final String SETTINGS = """
            {"algorithm": "concurrency", "limit": 100000, "per": "key"}""";
    /** Outlasts a failover, in which an instance has for a while no permit, or also the one at its dead node. */
    private static final int READINGS = 10;

    private final SluiceClient client;
    private final QuotaDefinition definition;
    private final QuotaRequest request;
    /** Asked late, as Sentinel reads its settings once, at its first use. */
    private final Supplier<String> service;
    private final Duration patience;
    private final ScheduledExecutorService thread = Executors.newSingleThreadScheduledExecutor(task -> {
        Thread daemon = new Thread(task, "sluice-sentinel-instances");
        daemon.setDaemon(true);
        return daemon;
    });
    private final CompletableFuture<Void> firstAttempt = new CompletableFuture<>();
    private final Deque<Long> readings = new ArrayDeque<>();
    private volatile Permit permit;
    private volatile long count = 1;
    private volatile boolean refused;

    InstanceCount(SluiceClient client, String prefix, Supplier<String> service, Duration patience) {
        this.client = client;
        this.service = service;
        this.patience = patience;
        String name = prefix + ".instances";
        definition = new QuotaDefinition(client, name, SETTINGS, patience, CompletableFuture.completedFuture(null));
        request = QuotaRequest.of(name).maxWait(Duration.ZERO).timeout(patience);
    }

    /** Takes part from the moment that it is needed, with or without traffic, as an idle instance counts too. */
    void start(BooleanSupplier needed, Duration interval) {
        thread.scheduleWithFixedDelay(() -> {
            if (firstAttempt.isDone() || needed.getAsBoolean()) {
                read();
            }
        }, 0, interval.toNanos(), NANOSECONDS);
    }

    /** The number, which an outage leaves as it was; or 0 if the cluster has never let this instance take part. */
    long get() {
        if (!firstAttempt.isDone()) {
            thread.execute(() -> {
                if (!firstAttempt.isDone()) {
                    read();
                }
            });
            firstAttempt.completeOnTimeout(null, patience.toNanos(), NANOSECONDS).join();
        }
        return refused ? 0 : count;
    }

    private void read() {
        try {
            definition.await();
            release();
            permit = client.hold(request.key(Keys.bounded(service.get())));
            record(permit.grant().capacity() - permit.grant().remaining());
            refused = false;
        } catch (SluiceException e) {
            failed(e);
        } finally {
            firstAttempt.complete(null);
        }
        if (thread.isShutdown()) {
            release();
        }
    }

    /** At first it follows each reading, as a service's instances start together; later only what all agree on. */
    private void record(long reading) {
        readings.add(reading);
        if (readings.size() > READINGS) {
            readings.remove();
            count = Math.max(Collections.min(readings), Math.min(count, Collections.max(readings)));
        } else {
            count = reading;
        }
    }

    private void failed(SluiceException failure) {
        boolean missing = failure.code().equals(ErrorCodes.NOT_FOUND);
        if (missing) {
            definition.forget();
        }
        if (readings.isEmpty() && !refused && (missing || failure.code().equals(ErrorCodes.PERMISSION_DENIED))) {
            refused = true;
            LOG.error("The instances cannot be counted, so this one checks the count of each AVG_LOCAL rule by itself "
                    + "until they can: {}", failure.getMessage());
        }
    }

    private void release() {
        Permit held = permit;
        if (held != null) {
            held.release();
        }
    }

    @Override
    public void close() {
        thread.shutdownNow();
        firstAttempt.complete(null);
        release();
    }
}

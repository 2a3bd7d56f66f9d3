package io.github.sluicemq.guard;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.github.sluicemq.ConnectionStatus;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import java.time.Duration;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Spares later calls the timeout once one has had no answer: a thread does the waiting for them. */
final class OutageDetector {
    private static final Logger LOG = LoggerFactory.getLogger(Guard.class);
    private static final Duration PROBE_PAUSE = Duration.ofMillis(100);
    private static final Duration PROBE_TIMEOUT = Duration.ofSeconds(5);

    private final SluiceClient client;
    /** When the cluster fell silent, by {@link System#nanoTime}; null while it answers. */
    private final AtomicReference<Long> since = new AtomicReference<>();

    OutageDetector(SluiceClient client) {
        this.client = client;
    }

    /** Whether the client has no node for a reason that must not pass for an outage. */
    static boolean isMistake(SluiceException failure) {
        return failure instanceof SluiceException.Unauthenticated || failure instanceof SluiceException.Misconfigured
                || failure instanceof SluiceException.Closed;
    }

    /** Each call asks with its own timeout, so that an impatient quota does not end the waiting of a patient one. */
    boolean hasLasted(Duration timeout) {
        Long began = since.get();
        return began != null && System.nanoTime() - began >= timeout.toNanos();
    }

    void begin(SluiceException cause, Duration silence) {
        if (since.compareAndSet(null, System.nanoTime() - silence.toNanos())) {
            ConnectionStatus status = client.status();
            LOG.warn("Quotas cannot be checked, so their outage policies apply: {}{}",
                    status.node().map(node -> "at " + node + ", ").orElse(""),
                    status.failure().orElse(cause).getMessage());
            Thread prober = new Thread(null, this::awaitReturn, "sluice-guard-probe", 0, false);
            prober.setDaemon(true);
            prober.start();
        }
    }

    private void awaitReturn() {
        while (true) {
            LockSupport.parkNanos(PROBE_PAUSE.toNanos());
            ConnectionStatus status = client.status();
            if (status.failure().filter(OutageDetector::isMistake).isPresent()) {
                since.set(null);
                return;
            }
            if (status.connected() && isReady()) {
                since.set(null);
                LOG.info("The cluster answers again, and checks quotas");
                return;
            }
        }
    }

    private boolean isReady() {
        try {
            return client.requestAsync("GET", "/readyz", new byte[0])
                    .orTimeout(PROBE_TIMEOUT.toMillis(), MILLISECONDS).join().isSuccessful();
        } catch (CompletionException e) {
            return e.getCause() instanceof SluiceException.Unauthenticated;
        }
    }
}

package io.github.sluicemq.guard;

import io.github.sluicemq.QuotaRequest;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Logs a fault that every call runs into once a minute for each set of quotas. */
final class ErrorLog {
    private static final Logger LOG = LoggerFactory.getLogger(Guard.class);
    private static final long INTERVAL = Duration.ofMinutes(1).toNanos();
    private static final int MAX_LINES_PER_INTERVAL = 64;

    private final Set<String> logged = new HashSet<>();
    private long since = System.nanoTime();

    void add(String what, QuotaRequest request, Throwable cause) {
        if (isDue(what + request.quotas())) {
            LOG.error("{}: {}: {}", what, request.quotas(), cause.toString());
        }
    }

    void warn(String what, QuotaRequest request) {
        if (isDue(what + request.quotas())) {
            LOG.warn("{}: {}", what, request.quotas());
        }
    }

    private synchronized boolean isDue(String line) {
        if (System.nanoTime() - since >= INTERVAL) {
            since = System.nanoTime();
            logged.clear();
        }
        return logged.size() < MAX_LINES_PER_INTERVAL && logged.add(line);
    }
}

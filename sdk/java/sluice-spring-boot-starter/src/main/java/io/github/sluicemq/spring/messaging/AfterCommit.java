package io.github.sluicemq.spring.messaging;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import java.time.Duration;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Optional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Holds the sends of one Spring transaction, and publishes them once that has committed. It is found among the
 * synchronizations, which Spring sets aside for as long as an inner transaction runs.
 */
final class AfterCommit implements TransactionSynchronization {
    private final SluiceClient client;
    private final Duration timeout;
    private final Batch batch;
    /** The batch's size at each. */
    private final Map<Object, Integer> savepoints = new IdentityHashMap<>();

    private AfterCommit(SluiceClient client, Batch batch, Duration timeout) {
        this.client = client;
        this.batch = batch;
        this.timeout = timeout;
    }

    /** The batch of this thread's transaction, if it is in one. */
    static Optional<Batch> batchOf(SluiceClient client, Payloads payloads, Duration timeout) {
        if (!TransactionSynchronizationManager.isActualTransactionActive()
                || !TransactionSynchronizationManager.isSynchronizationActive()) {
            return Optional.empty();
        }
        for (TransactionSynchronization registered : TransactionSynchronizationManager.getSynchronizations()) {
            if (registered instanceof AfterCommit ours && ours.client == client) {
                return Optional.of(ours.batch);
            }
        }
        AfterCommit first = new AfterCommit(client, new Batch(payloads), timeout);
        TransactionSynchronizationManager.registerSynchronization(first);
        return Optional.of(first.batch);
    }

    @Override
    public void savepoint(Object savepoint) {
        savepoints.put(savepoint, batch.size());
    }

    /** A savepoint that is not known here is older than the first send. */
    @Override
    public void savepointRollback(Object savepoint) {
        batch.truncate(Math.min(batch.size(), savepoints.getOrDefault(savepoint, 0)));
    }

    /** In an outage the transaction rolls back, rather than commit and lose its messages. */
    @Override
    public void beforeCommit(boolean readOnly) {
        if (batch.size() == 0 || client.isConnected()) {
            return;
        }
        boolean answered = client.requestAsync("GET", "/healthz", new byte[0])
                .orTimeout(timeout.toMillis(), MILLISECONDS).handle((response, failure) -> failure == null).join();
        if (!answered && !client.isConnected()) {
            throw SluiceException.of(ErrorCodes.UNAVAILABLE,
                    "the transaction is rolled back, as no node can be reached to take its messages",
                    client.status().failure().orElse(null));
        }
    }

    /** What this throws reaches the caller of the commit. */
    @Override
    public void afterCommit() {
        batch.commit(client, timeout);
    }

    /** Sends what other callbacks added after the commit, and everything if one of them threw before our turn. */
    @Override
    public void afterCompletion(int status) {
        if (status == STATUS_COMMITTED) {
            batch.commit(client, timeout);
        }
    }
}

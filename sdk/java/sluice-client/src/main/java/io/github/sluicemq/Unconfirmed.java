package io.github.sluicemq;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Counts the publishes and releases that await an answer, for a flush. Guarded by the session's lock. */
final class Unconfirmed {
    private final Session session;
    private final List<Flush> flushes = new ArrayList<>();
    private long lastTicket;
    private long count;
    private Refusal failure;

    Unconfirmed(Session session) {
        this.session = session;
    }

    /** Returns the ticket to pass to {@link #remove}. */
    long add() {
        count++;
        return ++lastTicket;
    }

    void remove(long ticket) {
        count--;
        for (int i = flushes.size() - 1; i >= 0; i--) {
            Flush flush = flushes.get(i);
            if (ticket <= flush.through && --flush.left == 0) {
                flush.succeed(null);
            }
        }
    }

    /** Keeps the first failure since the last flush, among the publishes whose calls did not wait. */
    void failed(Refusal refusal) {
        failure = failure == null ? refusal : failure;
    }

    Refusal takeFailure() {
        Refusal first = failure;
        failure = null;
        return first;
    }

    /** Waits, without the lock, for all that has been added by now. */
    void await(Duration timeout) {
        Flush flush = new Flush();
        flush.await(timeout, () -> {
            flush.through = lastTicket;
            flush.left = count;
            flushes.add(flush);
            if (count == 0) {
                flush.succeed(null);
            }
        });
    }

    private final class Flush extends Pending<Void> {
        long through;
        long left;

        Flush() {
            super(Unconfirmed.this.session);
        }

        @Override
        void answered(Refusal refusal) {
            flushes.remove(this);
        }
    }
}

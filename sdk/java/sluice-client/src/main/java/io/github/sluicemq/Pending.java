package io.github.sluicemq;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.function.BooleanSupplier;

/**
 * An answer that is still to come. A thread that waits for it is woken directly, and a future is completed by the
 * {@link Completer}. The session's lock is held for every method but those that wait or deliver.
 */
class Pending<T> {
    /** Bounds the wait to learn what became of a request that was withdrawn. */
    static final long WITHDRAW_TIMEOUT = Duration.ofMillis(500).toNanos();

    final Session session;
    private volatile boolean answered;
    private T value;
    private Refusal refusal;
    private CountDownLatch latch;
    private Promise promise;
    private Future<?> deadline;

    Pending(Session session) {
        this.session = session;
    }

    /** Called when the caller no longer wants the answer. It must lead to one within {@link #WITHDRAW_TIMEOUT}. */
    void withdraw(Throwable reason) {
        fail(Refusal.of(ErrorCodes.OUTCOME_UNKNOWN,
                reason.getMessage() + " before the cluster answered, so the outcome is unknown").because(reason));
    }

    /** Called when the timeout passes. Returns the nanoseconds after which to call it again, or 0 for never. */
    long expire(TimeoutException reason) {
        withdraw(reason);
        return 0;
    }

    /** Called, without the lock, with a value that came too late for its future. */
    void discard(T unwanted) {
    }

    /** Called, without the lock, just before the future completes. The failure is null after a success. */
    void delivering(SluiceException failure) {
    }

    /** Called once, as the answer is given. The refusal is null after a success. */
    void answered(Refusal failure) {
    }

    final boolean isAnswered() {
        return answered;
    }

    final void succeed(T result) {
        answer(result, null);
    }

    final void fail(Refusal failure) {
        answer(null, failure);
    }

    /** Only the first answer counts. */
    final void answer(T result, Refusal failure) {
        if (answered) {
            return;
        }
        value = result;
        refusal = failure;
        answered = true;
        if (deadline != null) {
            deadline.cancel(false);
        }
        if (latch != null) {
            session.afterUnlock(latch::countDown);
        }
        if (promise != null) {
            session.complete(this);
        }
        answered(failure);
    }

    /** Runs {@code start} under the lock, and waits for the answer. An interrupt or the timeout withdraws it. */
    final T await(Duration timeout, Runnable start) {
        session.lock();
        try {
            latch = new CountDownLatch(1);
            if (Thread.currentThread().isInterrupted()) {
                fail(Refusal.withdrawn(interrupted(), null));
            } else {
                start.run();
            }
        } finally {
            session.unlock();
        }
        Throwable reason = waitFor(latch, timeout);
        while (reason instanceof TimeoutException) {
            long more = session.read(() -> expireUnlessAnswered(timeout));
            reason = more > 0 ? waitFor(latch, Duration.ofNanos(more)) : null;
        }
        if (reason != null) {
            withdrawUnlessAnswered(reason);
        }
        awaitUninterruptibly();
        if (refusal != null) {
            throw refusal.toException();
        }
        return value;
    }

    /** Runs {@code start} under the lock. The timeout withdraws the request, as does ending the future by hand. */
    final CompletableFuture<T> future(Duration timeout, Runnable start) {
        Promise created = new Promise();
        boolean early;
        session.lock();
        try {
            start.run();
            early = answered;
            promise = created;
            if (!early && timeout.compareTo(Durations.FOREVER) < 0) {
                expireIn(timeout.toNanos(), timeout);
            }
        } finally {
            session.unlock();
        }
        if (early) {
            deliver();
        }
        return created;
    }

    /** A future for an event that nothing needs to start. */
    final CompletableFuture<T> future() {
        return future(Durations.FOREVER, () -> { });
    }

    final void deliver() {
        SluiceException failure = refusal == null ? null : refusal.toException();
        delivering(failure);
        if (!promise.fulfil(value, failure) && failure == null) {
            discard(value);
        }
    }

    final boolean isDelivered() {
        return promise != null && promise.isDone();
    }

    final Refusal refusal() {
        return refusal;
    }

    /** Whether a continuation made the future, and so may be waiting for it. */
    final boolean isNested() {
        return promise.nested;
    }

    final void withdrawUnlessAnswered(Throwable reason) {
        session.locked(() -> {
            if (!answered) {
                withdraw(reason);
            }
        });
    }

    /** Returns null once the latch is open, or what ended the wait. An interrupted thread stays so. */
    static Throwable waitFor(CountDownLatch opened, Duration timeout) {
        try {
            if (timeout.compareTo(Durations.FOREVER) >= 0) {
                opened.await();
                return null;
            }
            return opened.await(timeout.toNanos(), NANOSECONDS) ? null : timedOut(timeout);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return interrupted();
        }
    }

    static InterruptedException interrupted() {
        return new InterruptedException("the thread was interrupted");
    }

    private static TimeoutException timedOut(Duration timeout) {
        return new TimeoutException("the timeout of " + timeout.toMillis() + " ms passed");
    }

    private void expireIn(long nanos, Duration timeout) {
        deadline = session.schedule(nanos, () -> {
            long more = expireUnlessAnswered(timeout);
            if (more > 0) {
                expireIn(more, timeout);
            }
        });
    }

    private long expireUnlessAnswered(Duration timeout) {
        return answered ? 0 : expire(timedOut(timeout));
    }

    private void awaitUninterruptibly() {
        boolean interrupted = false;
        while (!answered) {
            interrupted |= Thread.interrupted();
            waitFor(latch, Durations.FOREVER);
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    /** {@code orTimeout} and {@code completeOnTimeout} end a future through these methods too. */
    private final class Promise extends CompletableFuture<T> {
        final boolean nested = Completer.inContinuation();

        boolean fulfil(T result, SluiceException failure) {
            return failure == null ? super.complete(result) : super.completeExceptionally(failure);
        }

        @Override
        public boolean cancel(boolean mayInterruptIfRunning) {
            return completeExceptionally(new CancellationException()) || isCancelled();
        }

        @Override
        public boolean complete(T result) {
            return abandon(() -> super.complete(result));
        }

        @Override
        public boolean completeExceptionally(Throwable failure) {
            return abandon(() -> super.completeExceptionally(failure));
        }

        private boolean abandon(BooleanSupplier end) {
            boolean ended = end.getAsBoolean();
            if (ended) {
                withdrawUnlessAnswered(new CancellationException("the future was cancelled"));
            }
            return ended;
        }
    }
}

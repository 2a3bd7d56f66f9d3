package io.github.sluicemq;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The parts of one client, and the lock that guards them all. The lock is never held across I/O or a user's code, and
 * other threads are woken only once it has been released.
 */
final class Session {
    private static final Logger LOG = LoggerFactory.getLogger(Session.class);
    /** Bounds each of two waits on closing: for handlers, and then for confirmations. */
    private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(5);
    /** How long the user's code has to end once it is no longer wanted. */
    private static final Duration LAST_CALL = Duration.ofSeconds(1);

    final Settings settings;
    final Tracer tracer;
    final Threads threads = new Threads();
    final Connector connector = new Connector(this);
    final Producers producers = new Producers(this);
    final Calls calls = new Calls(this);
    final Unconfirmed unconfirmed = new Unconfirmed(this);
    final Set<SluiceConsumer> consumers = new LinkedHashSet<>();
    boolean closing;

    private final ReentrantLock lock = new ReentrantLock();
    private final Completer completer = new Completer(threads);
    private final List<Pending<?>> answered = new ArrayList<>();
    private List<Runnable> wakeUps;
    private long serial;

    Session(Settings settings) {
        this.settings = settings;
        tracer = new Tracer(settings.tracing());
    }

    void lock() {
        lock.lock();
    }

    void unlock() {
        if (lock.getHoldCount() > 1) {
            lock.unlock();
            return;
        }
        List<Runnable> due = wakeUps;
        wakeUps = null;
        boolean completing = !answered.isEmpty();
        try {
            if (completing) {
                completer.add(answered);
                answered.clear();
            }
        } finally {
            lock.unlock();
        }
        if (due != null) {
            due.forEach(Runnable::run);
        }
        if (completing) {
            completer.wake();
        }
    }

    void locked(Runnable action) {
        lock();
        try {
            action.run();
        } finally {
            unlock();
        }
    }

    <T> T read(Supplier<T> state) {
        lock();
        try {
            return state.get();
        } finally {
            unlock();
        }
    }

    Condition newCondition() {
        return lock.newCondition();
    }

    /** The action must be quick, and none of the user's. */
    void afterUnlock(Runnable action) {
        if (wakeUps == null) {
            wakeUps = new ArrayList<>();
        }
        wakeUps.add(action);
    }

    void complete(Pending<?> pending) {
        answered.add(pending);
    }

    /** Runs a task that may block, without the lock. */
    void execute(Runnable task) {
        afterUnlock(() -> threads.execute(task));
    }

    /** Runs an action later, under the lock. It may still run just after it has been cancelled. */
    Future<?> schedule(long delayNanos, Runnable action) {
        return threads.timer.schedule(() -> {
            try {
                locked(action);
            } catch (RuntimeException | Error e) {
                LOG.error("A timer of the client failed", e);
            }
        }, delayNanos, NANOSECONDS);
    }

    /** No number is used twice, so that a frame resent to another node cannot name somebody else's delivery. */
    long nextSerial() {
        return ++serial;
    }

    /** Sends or fails whatever waits for a link, or for room on one. */
    void resume() {
        calls.resume();
        producers.resume();
    }

    /** Tells the user of a failure that no call returns. */
    void report(Refusal failure) {
        notice(() -> settings.onError().accept(failure.toException()));
    }

    void reportBlocked(String destination, Refusal cause) {
        notice(() -> settings.onBlocked().accept(destination, cause.toException()));
    }

    private void notice(Runnable callback) {
        afterUnlock(() -> threads.notices.execute(() -> {
            try {
                callback.run();
            } catch (RuntimeException e) {
                LOG.warn("A callback of the client failed", e);
            }
        }));
    }

    void flush(Duration timeout) {
        unconfirmed.await(timeout);
        catchUp();
        throwIfAny(read(unconfirmed::takeFailure));
    }

    /** Lets a caller who has waited for answers find their futures done. A continuation may be what holds those up. */
    void catchUp() {
        if (!Completer.inContinuation()) {
            completer.catchUp(CLOSE_TIMEOUT);
        }
    }

    void close() {
        List<SluiceConsumer> stopping;
        lock();
        try {
            if (closing) {
                return;
            }
            closing = true;
            stopping = List.copyOf(consumers);
            stopping.forEach(consumer -> consumer.beginStop(CLOSE_TIMEOUT));
        } finally {
            unlock();
        }
        // A thread is often interrupted just so that it closes what it has, and that should still be orderly.
        boolean interrupted = Thread.interrupted();
        long deadline = System.nanoTime() + CLOSE_TIMEOUT.plus(LAST_CALL).toNanos();
        stopping.forEach(consumer -> consumer.awaitFinish(Duration.ofNanos(deadline - System.nanoTime())));
        try {
            unconfirmed.await(CLOSE_TIMEOUT);
        } catch (SluiceException e) {
            LOG.debug("Closing with requests unanswered, which each fail for themselves", e);
        }
        locked(() -> {
            connector.close();
            stopping.forEach(SluiceConsumer::abandon);
        });
        interrupted |= Thread.interrupted();
        completer.catchUp(LAST_CALL);
        threads.close(LAST_CALL);
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        throwIfAny(read(unconfirmed::takeFailure));
    }

    private static void throwIfAny(Refusal failure) {
        if (failure != null) {
            throw failure.toException();
        }
    }
}

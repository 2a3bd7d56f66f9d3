package io.github.sluicemq;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;

/**
 * Completes futures, and so runs their continuations, away from the reader. One thread does so in order, which is
 * cheapest. Whenever a future has waited too long, as behind a continuation that blocks, more threads join in.
 */
final class Completer {
    private static final long PATIENCE = Duration.ofMillis(10).toNanos();
    private static final int MAX_THREADS = 256;
    private static final ThreadLocal<Boolean> IN_CONTINUATION = ThreadLocal.withInitial(() -> false);

    private final Threads threads;
    private final ReentrantLock lock = new ReentrantLock();
    private final Deque<Pending<?>> queue = new ArrayDeque<>();
    private final List<Pending<?>> running = new ArrayList<>();
    private int workers;
    private long taken;
    private long lastTakenAt;
    private boolean watching;

    Completer(Threads threads) {
        this.threads = threads;
    }

    static boolean inContinuation() {
        return IN_CONTINUATION.get();
    }

    /** Nothing happens before {@link #wake}. */
    void add(List<Pending<?>> answered) {
        lock.lock();
        try {
            queue.addAll(answered);
        } finally {
            lock.unlock();
        }
    }

    void wake() {
        lock.lock();
        try {
            boolean allBlocked = workers == running.size() && System.nanoTime() - lastTakenAt > PATIENCE;
            if (workers == 0 || allBlocked && workers < MAX_THREADS) {
                addWorker();
            }
            if (!watching) {
                watch();
            }
        } finally {
            lock.unlock();
        }
    }

    /** Waits until the futures that have their answers by now are done, but not for their continuations. */
    void catchUp(Duration limit) {
        List<Pending<?>> behind;
        lock.lock();
        try {
            behind = Stream.concat(running.stream(), queue.stream()).toList();
        } finally {
            lock.unlock();
        }
        long deadline = System.nanoTime() + limit.toNanos();
        for (Pending<?> pending : behind) {
            // Future.get would be woken only after the continuations that were added later.
            while (!pending.isDelivered() && System.nanoTime() - deadline < 0) {
                LockSupport.parkNanos(PATIENCE / 100);
            }
        }
    }

    private void addWorker() {
        threads.execute(this::work);
        workers++;
    }

    private void watch() {
        watching = !queue.isEmpty();
        if (watching) {
            long takenBefore = taken;
            long due = taken + queue.size();
            threads.timer.schedule(() -> check(takenBefore, due), PATIENCE, NANOSECONDS);
        }
    }

    private void check(long takenBefore, long due) {
        lock.lock();
        try {
            if (taken < due && workers < MAX_THREADS) {
                int more = taken > takenBefore ? 1 : Math.min(workers, Math.min(queue.size(), MAX_THREADS - workers));
                for (int i = 0; i < Math.max(more, 1); i++) {
                    addWorker();
                }
            } else if (taken < due) {
                rescueNested();
            }
        } finally {
            watch();
            lock.unlock();
        }
    }

    /** With every thread taken, the futures that continuations made may be what they all wait for. */
    private void rescueNested() {
        List<Pending<?>> nested = queue.stream().filter(Pending::isNested).limit(MAX_THREADS).toList();
        queue.removeAll(new HashSet<>(nested));
        for (Pending<?> pending : nested) {
            threads.execute(() -> asContinuation(pending::deliver));
        }
    }

    private void work() {
        asContinuation(() -> {
            for (Pending<?> pending = next(null); pending != null; pending = next(pending)) {
                pending.deliver();
                Thread.interrupted(); // one continuation's interrupt is not the next one's
            }
        });
    }

    private static void asContinuation(Runnable task) {
        IN_CONTINUATION.set(true);
        try {
            task.run();
        } finally {
            IN_CONTINUATION.set(false);
        }
    }

    private Pending<?> next(Pending<?> finished) {
        lock.lock();
        try {
            running.remove(finished);
            Pending<?> pending = queue.poll();
            if (pending == null) {
                workers--;
            } else {
                taken++;
                lastTakenAt = System.nanoTime();
                running.add(pending);
            }
            return pending;
        } finally {
            lock.unlock();
        }
    }
}

package io.github.sluicemq;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicInteger;

/** Every thread of one client. Only the timer is no daemon, so that an open client keeps the JVM alive. */
final class Threads {
    /** Bounds the callbacks that wait behind a slow one. Further ones are dropped. */
    private static final int MAX_NOTICES = 1024;
    private static final long IDLE_SECONDS = 30;
    private static final AtomicInteger CLIENTS = new AtomicInteger();

    final ScheduledThreadPoolExecutor timer;
    /** Runs handlers, continuations and dials, whose owners each bound their number. */
    private final ThreadPoolExecutor workers;
    /** Runs the user's callbacks, in order. */
    final ThreadPoolExecutor notices;

    private final String prefix = "sluice-" + CLIENTS.incrementAndGet() + "-";
    private final ClassLoader classLoader = Thread.currentThread().getContextClassLoader();
    private final AtomicInteger serial = new AtomicInteger();
    private final Set<Thread> all = ConcurrentHashMap.newKeySet();

    Threads() {
        timer = new ScheduledThreadPoolExecutor(1, task -> create("timer", false, task),
                new ThreadPoolExecutor.DiscardPolicy());
        timer.setRemoveOnCancelPolicy(true);
        // What a handler that outlasts the client still causes must not be lost.
        workers = new ThreadPoolExecutor(0, Integer.MAX_VALUE, IDLE_SECONDS, SECONDS, new SynchronousQueue<>(),
                task -> create("worker", true, task), (task, closed) -> start("worker", task));
        notices = new ThreadPoolExecutor(0, 1, IDLE_SECONDS, SECONDS, new ArrayBlockingQueue<>(MAX_NOTICES),
                task -> create("callback", true, task), new ThreadPoolExecutor.DiscardPolicy());
    }

    /** Runs a task on a worker. Where the system allows no more threads, that is as soon as one is free. */
    void execute(Runnable task) {
        try {
            workers.execute(task);
        } catch (OutOfMemoryError e) {
            timer.schedule(() -> execute(task), Link.TICK, NANOSECONDS);
        }
    }

    void start(String role, Runnable task) {
        create(role, true, task).start();
    }

    /** Lets the user's code run on for the grace, then interrupts it and waits as long again. */
    void close(Duration grace) {
        timer.shutdownNow();
        workers.shutdown();
        notices.shutdown();
        if (!join(grace)) {
            others().forEach(Thread::interrupt);
            join(grace);
        }
    }

    private Thread create(String role, boolean daemon, Runnable task) {
        all.removeIf(thread -> thread.getState() == Thread.State.TERMINATED);
        // Any caller may cause a thread to start, and its thread locals and class loader must not be passed on.
        Thread thread = new Thread(null, task, prefix + role + "-" + serial.incrementAndGet(), 0, false);
        thread.setDaemon(daemon);
        thread.setContextClassLoader(classLoader);
        all.add(thread);
        return thread;
    }

    private List<Thread> others() {
        return all.stream().filter(thread -> thread.isAlive() && thread != Thread.currentThread()).toList();
    }

    private boolean join(Duration limit) {
        long deadline = System.nanoTime() + limit.toNanos();
        try {
            for (Thread thread : others()) {
                NANOSECONDS.timedJoin(thread, deadline - System.nanoTime());
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        return others().isEmpty();
    }
}

package io.github.sluicemq.nodes;

import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Waits for a condition, with enough patience for a loaded machine. */
public final class Eventually {
    /** How long a test waits for anything that should happen. */
    public static final Duration PATIENCE = Duration.ofSeconds(60);

    private Eventually() {
    }

    /** Polls until the condition holds, and fails the test if it never does. */
    public static void until(String what, BooleanSupplier condition) {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() - deadline > 0 || Thread.currentThread().isInterrupted()) {
                throw new AssertionError("gave up waiting until " + what);
            }
            LockSupport.parkNanos(Duration.ofMillis(20).toNanos());
        }
    }
}

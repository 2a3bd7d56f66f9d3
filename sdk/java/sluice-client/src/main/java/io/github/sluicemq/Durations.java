package io.github.sluicemq;

import java.time.Duration;

/** Checks and conversions that take any duration without overflowing. */
final class Durations {
    /** Stands for a wait with no bound, and is short enough to add to {@link System#nanoTime()}. */
    static final Duration FOREVER = Duration.ofDays(100 * 365);

    private Durations() {
    }

    static long nanos(Duration duration) {
        return (duration.compareTo(FOREVER) > 0 ? FOREVER : duration).toNanos();
    }

    /** Rounds up, so that a short wait does not become none. */
    static long millis(long nanos) {
        return nanos <= 0 ? 0 : (nanos - 1) / 1_000_000 + 1;
    }

    static long millis(Duration duration) {
        return millis(nanos(duration));
    }

    static Duration positive(Duration duration, String name) {
        if (duration.isNegative() || duration.isZero()) {
            throw new IllegalArgumentException("the " + name + " is " + duration + "; use more than zero");
        }
        return duration;
    }

    static Duration notNegative(Duration duration, String name) {
        if (duration.isNegative()) {
            throw new IllegalArgumentException("the " + name + " is " + duration + "; use zero or more");
        }
        return duration;
    }
}

package io.github.sluicemq;

import java.time.Duration;

/** Thrown by a handler to have its message come back later, with no attempt spent. */
public final class SnoozeException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final Duration delay;
    private final boolean wholeKey;

    /** Brings the message back after the delay. */
    public SnoozeException(Duration delay) {
        this(delay, false);
    }

    private SnoozeException(Duration delay, boolean wholeKey) {
        super((wholeKey ? "its key is snoozed for " : "snoozed for ") + delay, null, true, false);
        this.delay = Durations.notNegative(delay, "delay");
        this.wholeKey = wholeKey;
    }

    /** Puts the message back in its place, and pauses its whole key for every consumer. */
    public static SnoozeException ofKey(Duration delay) {
        return new SnoozeException(delay, true);
    }

    Verdict verdict() {
        return Verdict.postponed(delay, wholeKey);
    }
}

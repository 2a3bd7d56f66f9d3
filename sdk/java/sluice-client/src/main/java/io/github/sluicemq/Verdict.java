package io.github.sluicemq;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CodingErrorAction;
import java.time.Duration;
import java.util.Objects;

/** What became of a delivery, as the node is told it. */
record Verdict(String name, Duration delay, String reason) {
    static final Verdict DONE = new Verdict("", Duration.ZERO, "");
    static final Verdict RELEASED = new Verdict("released", Duration.ZERO, "");

    private static final int MAX_REASON_BYTES = 1024;
    /** A chain of causes may be a circle. */
    private static final int MAX_CAUSES = 32;

    static Verdict postponed(Duration delay, boolean wholeKey) {
        return new Verdict(wholeKey ? "key_postponed" : "postponed", Durations.notNegative(delay, "delay"), "");
    }

    static Verdict hopeless(String reason) {
        return new Verdict("hopeless", Duration.ZERO, shorten(reason));
    }

    static Verdict of(Throwable failure) {
        Throwable cause = failure;
        for (int i = 0; cause != null && i < MAX_CAUSES; i++, cause = cause.getCause()) {
            if (cause instanceof SnoozeException snooze) {
                return snooze.verdict();
            }
            if (cause instanceof HopelessException) {
                return hopeless(Objects.toString(cause.getMessage(), "hopeless"));
            }
        }
        return new Verdict("failed", Duration.ZERO, shorten(failure.toString()));
    }

    boolean spendsAttempt() {
        return name.equals("failed");
    }

    boolean isFailure() {
        return spendsAttempt() || name.equals("hopeless");
    }

    private static String shorten(String reason) {
        ByteBuffer fitting = ByteBuffer.allocate(MAX_REASON_BYTES);
        UTF_8.newEncoder().onMalformedInput(CodingErrorAction.REPLACE).encode(CharBuffer.wrap(reason), fitting, true);
        return new String(fitting.array(), 0, fitting.position(), UTF_8);
    }
}

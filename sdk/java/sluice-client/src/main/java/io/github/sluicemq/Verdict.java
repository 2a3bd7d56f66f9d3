package io.github.sluicemq;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CodingErrorAction;
import java.time.Duration;
import java.util.Objects;

/** What became of a delivery, as the node is told it. Only a failed or a hopeless one has a failure. */
record Verdict(String name, Duration delay, String reason, Throwable failure) {
    static final Verdict DONE = new Verdict("", Duration.ZERO, "", null);
    static final Verdict RELEASED = new Verdict("released", Duration.ZERO, "", null);

    private static final int MAX_REASON_BYTES = 1024;
    /** A chain of causes may be a circle. */
    private static final int MAX_CAUSES = 32;

    static Verdict postponed(Duration delay, boolean wholeKey) {
        Durations.notNegative(delay, "delay");
        return new Verdict(wholeKey ? "key_postponed" : "postponed", delay, "", null);
    }

    static Verdict of(Throwable failure) {
        Throwable cause = failure;
        for (int i = 0; cause != null && i < MAX_CAUSES; i++, cause = cause.getCause()) {
            if (cause instanceof SnoozeException snooze) {
                return snooze.verdict();
            }
            if (cause instanceof HopelessException) {
                String reason = Objects.toString(cause.getMessage(), "hopeless");
                return new Verdict("hopeless", Duration.ZERO, shorten(reason), failure);
            }
        }
        return new Verdict("failed", Duration.ZERO, shorten(failure.toString()), failure);
    }

    boolean spendsAttempt() {
        return name.equals("failed");
    }

    private static String shorten(String reason) {
        ByteBuffer fitting = ByteBuffer.allocate(MAX_REASON_BYTES);
        UTF_8.newEncoder().onMalformedInput(CodingErrorAction.REPLACE).encode(CharBuffer.wrap(reason), fitting, true);
        return new String(fitting.array(), 0, fitting.position(), UTF_8);
    }
}

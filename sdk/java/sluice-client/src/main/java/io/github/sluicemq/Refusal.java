package io.github.sluicemq;

import java.io.IOException;
import java.io.Serializable;
import java.time.Duration;
import java.util.concurrent.TimeoutException;

/**
 * What a {@link SluiceException} says, without the cost of a stack trace from one of the client's own threads.
 *
 * @param misconfigured whether a port has plainly answered that the client's address or TLS settings are wrong
 */
record Refusal(String code, String message, String limit, Duration retryAfter, Grant grant, Throwable cause,
        boolean misconfigured) implements Serializable {
    /** The limit that a refusal names when the client itself has no room. */
    static final String CLIENT_LIMIT = "client";
    static final Refusal CLOSED = of(ErrorCodes.CLOSED, "the client is closed; connect a new one");
    /** Keeps a refusal that names no time from being asked again in a tight loop. */
    static final Duration MIN_PAUSE = Duration.ofMillis(10);

    static Refusal of(String code, String message) {
        return new Refusal(code, message, "", Duration.ZERO, Grant.NONE, null, false);
    }

    static Refusal ownLoad(String why) {
        return new Refusal(ErrorCodes.OVERLOADED, why + "; make fewer calls at once", CLIENT_LIMIT, Duration.ZERO,
                Grant.NONE, null, false);
    }

    static Refusal read(Frame frame, Grant grant) throws IOException {
        return new Refusal(frame.text("code"), frame.text("message"), frame.text("limit"),
                frame.duration("retry_after_ms"), grant, null, false);
    }

    /**
     * The end of a request that was withdrawn before it had any effect. A timeout keeps the code of what the request
     * was waiting for, which is null if that is not known.
     */
    static Refusal withdrawn(Throwable reason, Refusal heldBy) {
        if (heldBy == null) {
            return of(ErrorCodes.CANCELED, reason.getMessage() + ", and the request had no effect").because(reason);
        }
        String code = reason instanceof TimeoutException ? heldBy.code : ErrorCodes.CANCELED;
        return heldBy.reworded(code, reason.getMessage() + " while waiting: " + heldBy.message).because(reason);
    }

    Refusal reworded(String newCode, String newMessage) {
        return new Refusal(newCode, newMessage, limit, retryAfter, grant, cause, misconfigured);
    }

    Refusal because(Throwable newCause) {
        return new Refusal(code, message, limit, retryAfter, grant, newCause, misconfigured);
    }

    Refusal asMisconfigured() {
        return new Refusal(code, message, limit, retryAfter, grant, cause, true);
    }

    boolean is(String other) {
        return code.equals(other);
    }

    /** Whether it is about the node's state and not the request, so that asking again may succeed. */
    boolean isTransient() {
        return is(ErrorCodes.OVERLOADED) || is(ErrorCodes.UNAVAILABLE);
    }

    /** Whether it takes a person to get the client connected. */
    boolean isMistake() {
        return misconfigured || is(ErrorCodes.UNAUTHENTICATED);
    }

    boolean isByQuota() {
        return is(ErrorCodes.QUOTA_EXCEEDED) || is(ErrorCodes.OVER_BURST) || is(ErrorCodes.BREAKER_OPEN);
    }

    long pauseNanos() {
        return Math.max(Durations.nanos(retryAfter), MIN_PAUSE.toNanos());
    }

    SluiceException toException() {
        return SluiceException.of(this);
    }
}

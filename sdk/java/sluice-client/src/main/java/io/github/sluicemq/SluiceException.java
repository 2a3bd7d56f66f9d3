package io.github.sluicemq;

import java.time.Duration;
import java.util.Optional;

/**
 * Says why something was not done. Catch one of the nested types or match on {@link #code()}, never on the message.
 * If a timeout or an interrupt ended the call, that is the cause.
 */
@SuppressWarnings("serial")
public class SluiceException extends RuntimeException {
    private final Refusal refusal;

    private SluiceException(Refusal refusal) {
        super(refusal.message(), refusal.cause());
        this.refusal = refusal;
    }

    /** Makes an exception of the type that belongs to the code. The cause may be null. */
    public static SluiceException of(String code, String message, Throwable cause) {
        return of(Refusal.of(code, message).because(cause));
    }

    static SluiceException of(Refusal refusal) {
        return switch (refusal.code()) {
            case ErrorCodes.BAD_REQUEST -> new BadRequest(refusal);
            case ErrorCodes.TOO_LARGE -> new TooLarge(refusal);
            case ErrorCodes.NOT_FOUND -> new NotFound(refusal);
            case ErrorCodes.STORE_FULL, ErrorCodes.TEMP_FULL, ErrorCodes.QUEUE_FULL, ErrorCodes.METADATA_FULL,
                    ErrorCodes.DISK_FULL -> new Full(refusal);
            case ErrorCodes.QUOTA_EXCEEDED -> new QuotaExceeded(refusal);
            case ErrorCodes.OVER_BURST -> new OverBurst(refusal);
            case ErrorCodes.BREAKER_OPEN -> new BreakerOpen(refusal);
            case ErrorCodes.LEASE_EXPIRED -> new LeaseExpired(refusal);
            case ErrorCodes.OUTCOME_UNKNOWN -> new OutcomeUnknown(refusal);
            case ErrorCodes.CANCELED -> new Canceled(refusal);
            case ErrorCodes.OVERLOADED -> new Overloaded(refusal);
            case ErrorCodes.UNAVAILABLE -> refusal.misconfigured() ? new Misconfigured(refusal)
                    : new Unavailable(refusal);
            case ErrorCodes.UNAUTHENTICATED -> new Unauthenticated(refusal);
            case ErrorCodes.PERMISSION_DENIED -> new PermissionDenied(refusal);
            case ErrorCodes.CLOSED -> new Closed(refusal);
            default -> new SluiceException(refusal);
        };
    }

    /** The stable code, which is the same on every protocol. See {@link ErrorCodes}. */
    public String code() {
        return refusal.code();
    }

    /** The quota, queue or meter that had no room, if one is the cause. */
    public Optional<String> limit() {
        return Optional.of(refusal.limit()).filter(limit -> !limit.isEmpty());
    }

    /** When to try again; empty if waiting is not known to help. */
    public Optional<Duration> retryAfter() {
        return Optional.of(refusal.retryAfter()).filter(wait -> !wait.isZero());
    }

    Refusal refusal() {
        return refusal;
    }

    /** A quota said no. */
    public abstract static class QuotaRefusal extends SluiceException {
        private QuotaRefusal(Refusal refusal) {
            super(refusal);
        }

        /** The state of the quota that refused. */
        public Grant grant() {
            return refusal().grant();
        }
    }

    /** A quota has no room now. */
    public static final class QuotaExceeded extends QuotaRefusal {
        private QuotaExceeded(Refusal refusal) {
            super(refusal);
        }
    }

    /** The cost is more than the quota could ever grant at once. */
    public static final class OverBurst extends QuotaRefusal {
        private OverBurst(Refusal refusal) {
            super(refusal);
        }
    }

    /** A circuit breaker is open. */
    public static final class BreakerOpen extends QuotaRefusal {
        private BreakerOpen(Refusal refusal) {
            super(refusal);
        }
    }

    /** A name or a value is not valid. */
    public static final class BadRequest extends SluiceException {
        private BadRequest(Refusal refusal) {
            super(refusal);
        }
    }

    /** It can never fit, so waiting would not help. */
    public static final class TooLarge extends SluiceException {
        private TooLarge(Refusal refusal) {
            super(refusal);
        }
    }

    /** There is no such queue, subscription or quota. */
    public static final class NotFound extends SluiceException {
        private NotFound(Refusal refusal) {
            super(refusal);
        }
    }

    /** A limit on stored bytes has no room. The code says which. */
    public static final class Full extends SluiceException {
        private Full(Refusal refusal) {
            super(refusal);
        }
    }

    /** The delivery or the permit is no longer held. A message may come again. */
    public static final class LeaseExpired extends SluiceException {
        private LeaseExpired(Refusal refusal) {
            super(refusal);
        }
    }

    /** The request was sent, and may or may not have taken effect. */
    public static final class OutcomeUnknown extends SluiceException {
        private OutcomeUnknown(Refusal refusal) {
            super(refusal);
        }
    }

    /** The request was withdrawn. */
    public static final class Canceled extends SluiceException {
        private Canceled(Refusal refusal) {
            super(refusal);
        }
    }

    /** The node or the client is shedding work, and the request had no effect. */
    public static final class Overloaded extends SluiceException {
        private Overloaded(Refusal refusal) {
            super(refusal);
        }

        /** Whether this client has too many calls under way, which says nothing of the cluster. */
        public boolean isByClient() {
            return refusal().limit().equals(Refusal.CLIENT_LIMIT);
        }
    }

    /** No node would serve the request. */
    public static sealed class Unavailable extends SluiceException {
        private Unavailable(Refusal refusal) {
            super(refusal);
        }
    }

    /**
     * The client has never had a node, and every address has answered in another protocol, or with TLS that does not
     * match the client's or is not trusted. Waiting will not mend that.
     */
    public static final class Misconfigured extends Unavailable {
        private Misconfigured(Refusal refusal) {
            super(refusal);
        }
    }

    /** The user or the password is wrong. */
    public static final class Unauthenticated extends SluiceException {
        private Unauthenticated(Refusal refusal) {
            super(refusal);
        }
    }

    /** The user lacks the right. */
    public static final class PermissionDenied extends SluiceException {
        private PermissionDenied(Refusal refusal) {
            super(refusal);
        }
    }

    /** The client is closed. */
    public static final class Closed extends SluiceException {
        private Closed(Refusal refusal) {
            super(refusal);
        }
    }
}

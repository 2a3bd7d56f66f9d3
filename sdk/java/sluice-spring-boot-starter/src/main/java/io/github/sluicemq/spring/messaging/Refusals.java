package io.github.sluicemq.spring.messaging;

import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.HopelessException;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.SnoozeException;
import io.github.sluicemq.guard.QuotaMistake;
import io.github.sluicemq.guard.RefusedException;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/** A quota that has no room says nothing against the message, so its refusal must not spend an attempt. */
final class Refusals {
    /** For a refusal whose end nobody can foresee, as by a limit of concurrency. */
    private static final Duration VAGUE_RETRY = Duration.ofSeconds(1);
    /** A chain of causes may be a circle. */
    private static final int MAX_CAUSES = 32;

    private Refusals() {
    }

    /** A snooze if a refusal caused the failure, and the listener chose no verdict for it. Otherwise the failure. */
    static Throwable asSnooze(Throwable failure) {
        return undecidedCauses(failure).flatMap(cause -> retryTime(cause).stream()).findFirst()
                .<Throwable>map(SnoozeException::new).orElse(failure);
    }

    /** The guard's failure for a mistake such as a misspelt quota, which every message would meet. */
    static Optional<SluiceException> mistakeIn(Throwable failure) {
        return undecidedCauses(failure)
                .filter(cause -> cause.getCause() instanceof QuotaMistake
                        || cause instanceof SluiceException.Misconfigured)
                .filter(SluiceException.class::isInstance).map(SluiceException.class::cast).findFirst();
    }

    private static Stream<Throwable> undecidedCauses(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause).limit(MAX_CAUSES)
                .takeWhile(cause -> !(cause instanceof SnoozeException || cause instanceof HopelessException));
    }

    /** A cost above the cluster's burst would be snoozed for ever. One above a local limit passes after the outage. */
    private static Optional<Duration> retryTime(Throwable cause) {
        if (cause instanceof RefusedException refused
                && (refused.duringOutage() || !refused.code().equals(ErrorCodes.OVER_BURST))) {
            return Optional.of(refused.retryAfter().orElse(VAGUE_RETRY));
        }
        if (cause instanceof SluiceException.QuotaRefusal refused && !(cause instanceof SluiceException.OverBurst)) {
            return Optional.of(refused.retryAfter().orElse(VAGUE_RETRY));
        }
        return Optional.empty();
    }
}

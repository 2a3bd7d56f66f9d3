package io.github.sluicemq.spring.quota;

import io.github.sluicemq.Permit.Outcome;
import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.spring.RateLimited;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.stream.Stream;

/** Which exceptions a breaker or an adaptive quota takes for failures. */
record FailureRules(List<Class<? extends Throwable>> failOn, List<Class<? extends Throwable>> ignore) {
    /** Bounds the search of an exception's causes, which may form a ring. */
    private static final int MAX_CAUSES = 32;

    static FailureRules of(List<RateLimited> annotations) {
        return new FailureRules(annotations.stream().flatMap(annotation -> Stream.of(annotation.failOn())).toList(),
                annotations.stream().flatMap(annotation -> Stream.of(annotation.ignore())).toList());
    }

    /** Finds a refusal also where something has wrapped it, as {@code join} does. */
    static Optional<RefusedException> refusalIn(Throwable failure) {
        return causesOf(failure).filter(RefusedException.class::isInstance).map(RefusedException.class::cast)
                .findFirst();
    }

    /** The failure itself comes first. */
    static Stream<Throwable> causesOf(Throwable failure) {
        return Stream.iterate(failure, cause -> cause != null, Throwable::getCause).limit(MAX_CAUSES);
    }

    /** Empty where no rule speaks. The exception is then a failure, unless it is answered as the caller's own fault. */
    Optional<Outcome> outcomeOf(Throwable thrown) {
        boolean wrapped = thrown instanceof CompletionException || thrown instanceof ExecutionException;
        Throwable failure = wrapped && thrown.getCause() != null ? thrown.getCause() : thrown;
        if (failure instanceof CancellationException || ignore.stream().anyMatch(type -> type.isInstance(failure))) {
            return Optional.of(Outcome.ABANDONED);
        }
        // Taken for a success, the speed of another quota's refusal would raise an adaptive limit.
        if (!failOn.contains(RefusedException.class) && refusalIn(failure).isPresent()) {
            return Optional.of(Outcome.ABANDONED);
        }
        if (failOn.isEmpty()) {
            return Optional.empty();
        }
        return Optional.of(failOn.stream().anyMatch(type -> type.isInstance(failure)) ? Outcome.FAILED : Outcome.OK);
    }
}

package io.github.sluicemq;

import java.time.Duration;
import java.util.Optional;

/** The answer to {@link SluiceClient#tryAcquire(QuotaRequest)}. */
public final class Decision {
    private final Grant grant;
    private final Refusal refusal;

    Decision(Grant grant, Refusal refusal) {
        this.grant = grant;
        this.refusal = refusal;
    }

    /** Whether the quotas were charged, so that the work may go ahead. */
    public boolean granted() {
        return refusal == null;
    }

    /** The state of the tightest quota, also after a refusal. */
    public Grant grant() {
        return grant;
    }

    /** When to try again; empty if it was granted, or if waiting is not known to help. */
    public Optional<Duration> retryAfter() {
        return Optional.ofNullable(refusal).map(Refusal::retryAfter).filter(wait -> !wait.isZero());
    }

    /** Why it was not granted. */
    public Optional<SluiceException.QuotaRefusal> refusal() {
        return Optional.ofNullable(refusal).map(refused -> (SluiceException.QuotaRefusal) refused.toException());
    }

    /** Returns the grant, or throws the refusal. */
    public Grant orElseThrow() {
        if (refusal != null) {
            throw refusal.toException();
        }
        return grant;
    }

    @Override
    public String toString() {
        return granted() ? "granted: " + grant : "refused: " + refusal.message();
    }
}

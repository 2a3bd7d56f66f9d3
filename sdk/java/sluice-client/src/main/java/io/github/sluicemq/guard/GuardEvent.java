package io.github.sluicemq.guard;

import java.time.Duration;
import java.util.List;

/**
 * One decision of a guard.
 *
 * @param quotas those that the call asked
 * @param result what became of the call
 * @param code the stable code of a refusal or a failure; empty after a grant
 * @param limit the quota or meter that had no room; empty if none is the cause
 * @param duringOutage whether an {@link OutagePolicy} decided, and not the cluster
 * @param waited how long the decision took, with any wait for room
 */
public record GuardEvent(List<String> quotas, Result result, String code, String limit, boolean duringOutage,
        Duration waited) {
    /** What became of a call. */
    public enum Result {
        GRANTED,
        REFUSED,
        /** The quotas could not be asked, for a mistake such as a misspelt name, or after an interrupt. */
        FAILED
    }
}

package io.github.sluicemq;

import java.io.Serializable;
import java.time.Duration;

/**
 * The tightest of the quotas that were asked, after a grant or a refusal.
 *
 * @param quota its name; empty if there is none to describe, as for a breaker or a key with no limit
 * @param capacity the most that it grants at once
 * @param remaining what is left
 * @param reset how long until it is whole again
 */
public record Grant(String quota, long capacity, long remaining, Duration reset) implements Serializable {
    /** Describes no quota. */
    public static final Grant NONE = new Grant("", 0, 0, Duration.ZERO);
}

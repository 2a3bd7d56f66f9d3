package io.github.sluicemq.guard;

/** Hears of each of a guard's decisions, as for metrics. It runs on the way of the call, and must not block. */
@FunctionalInterface
public interface GuardListener {
    /** Is called before the caller learns the decision. A future that is cancelled first has none. */
    void decided(GuardEvent event);
}

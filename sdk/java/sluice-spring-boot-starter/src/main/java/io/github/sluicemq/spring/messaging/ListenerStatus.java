package io.github.sluicemq.spring.messaging;

import io.github.sluicemq.SluiceException;
import java.util.Optional;

/**
 * What a listener is doing.
 *
 * @param name its bean, its method and what it reads
 * @param state whether it consumes
 * @param failure why the cluster refused or ended it, while it has failed; or why its quotas cannot be asked
 */
public record ListenerStatus(String name, State state, Optional<SluiceException> failure) {
    /** Whether a listener consumes. */
    public enum State {
        STOPPED,
        /** The cluster has not answered yet. */
        STARTING,
        /** The cluster has accepted it. It stays so through failovers and outages. */
        RUNNING,
        /** The cluster has refused or ended it, and it will be tried again. */
        FAILED
    }
}

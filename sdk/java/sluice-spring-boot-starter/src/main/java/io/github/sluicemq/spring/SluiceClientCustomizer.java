package io.github.sluicemq.spring;

import io.github.sluicemq.SluiceClient;

/** A bean that changes how the client connects, after the properties have been applied. */
@FunctionalInterface
public interface SluiceClientCustomizer {
    /** Changes the builder of the client bean. */
    void customize(SluiceClient.Builder builder);
}

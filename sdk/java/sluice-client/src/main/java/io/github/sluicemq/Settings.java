package io.github.sluicemq;

import java.time.Duration;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import javax.net.ssl.SSLContext;

/** What the builder was told. Without TLS, {@code tls} is null; so is {@code tracing} without a library. */
record Settings(List<Address> addresses, String user, String password, String name, SSLContext tls, boolean discover,
        Duration giveUpAfter, int queuePrefetch, int topicPrefetch, BiConsumer<String, SluiceException> onBlocked,
        Consumer<SluiceException> onError, Tracing tracing) {

    /** Leaves out the password. */
    @Override
    public String toString() {
        return addresses.toString();
    }
}

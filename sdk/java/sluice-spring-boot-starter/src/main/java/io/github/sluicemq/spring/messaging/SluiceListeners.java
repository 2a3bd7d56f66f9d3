package io.github.sluicemq.spring.messaging;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.SmartLifecycle;

/**
 * All of a service's {@link SluiceListener}s. They are in the last phase of the lifecycle, so they start after
 * everything that they use, and stop before it.
 */
public final class SluiceListeners implements SmartInitializingSingleton, SmartLifecycle {
    /** Beyond the grace: for interrupted handlers to end, and for the last acks. */
    private static final Duration STOP_MARGIN = Duration.ofSeconds(8);

    private final ListenerFinder finder;
    private final LateBeans lateBeans;
    private final SluiceClient client;
    private final ListenerProperties properties;
    private final Duration startupWait;
    private final List<Listener> listeners = new CopyOnWriteArrayList<>();
    private volatile boolean running;

    SluiceListeners(ListenerFinder finder, LateBeans lateBeans, SluiceClient client, ListenerProperties properties,
            Duration startupWait) {
        this.lateBeans = lateBeans;
        this.finder = finder;
        this.client = client;
        this.properties = properties;
        this.startupWait = startupWait;
    }

    /** What each is doing. It asks no node. */
    public List<ListenerStatus> statuses() {
        return listeners.stream().map(Listener::status).toList();
    }

    @Override
    public void afterSingletonsInstantiated() {
        lateBeans.observe((name, bean) -> finder.findIn(name, bean).forEach(this::add));
        finder.findAll().forEach(this::add);
    }

    private synchronized void add(Listener listener) {
        listeners.add(listener);
        if (running) {
            listener.start();
        }
    }

    /**
     * If there is a node, waits for its answers, so that a topic's listener gets what the service publishes next.
     *
     * @throws IllegalStateException if the cluster finds that a name is not valid, which no retry could mend
     */
    @Override
    public synchronized void start() {
        if (running) {
            return;
        }
        forAll(Listener::start, client.isConnected() ? startupWait : Duration.ZERO);
        running = true;
        for (ListenerStatus status : statuses()) {
            if (status.state() == ListenerStatus.State.FAILED
                    && status.failure().orElse(null) instanceof SluiceException.BadRequest mistake) {
                stop();
                throw new IllegalStateException(
                        "@SluiceListener on " + status.name() + " cannot work: " + mistake.getMessage(), mistake);
            }
        }
    }

    /** Waits for running handlers. Spring's own timeout for a phase would close their beans under them. */
    @Override
    public synchronized void stop() {
        running = false;
        forAll(Listener::stop, properties.shutdownGrace().plus(STOP_MARGIN));
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    @Override
    public boolean isAutoStartup() {
        return properties.autoStartup();
    }

    private void forAll(Function<Listener, CompletableFuture<Void>> action, Duration longestWait) {
        CompletableFuture.allOf(listeners.stream().map(action).toArray(CompletableFuture<?>[]::new))
                .completeOnTimeout(null, longestWait.toMillis(), MILLISECONDS).join();
    }
}

package io.github.sluicemq.spring.messaging;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.MessageHandler;
import io.github.sluicemq.SluiceConsumer;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.SnoozeException;
import io.github.sluicemq.spring.messaging.ListenerStatus.State;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps one consumer running. The client sees it through outages, and this replaces it when the cluster ends it. */
final class Listener {
    private static final Logger LOG = LoggerFactory.getLogger(Listener.class);

    private final String name;
    private final SluiceConsumer.Builder builder;
    private final MessageHandler handler;
    private final Duration retryInterval;

    /** The latest, or null while stopped. What is heard of any other is out of date. */
    private SluiceConsumer consumer;
    private volatile ListenerStatus status;
    /** Why its quotas cannot be asked, until a message gets through; otherwise null. */
    private final AtomicReference<SluiceException> mistake = new AtomicReference<>();

    Listener(String name, SluiceConsumer.Builder builder, MessageHandler handler, Duration retryInterval) {
        this.name = name;
        this.builder = builder;
        this.handler = handler;
        this.retryInterval = retryInterval;
        enter(State.STOPPED, null);
    }

    ListenerStatus status() {
        ListenerStatus current = status;
        return current.state() == State.RUNNING
                ? new ListenerStatus(name, State.RUNNING, Optional.ofNullable(mistake.get())) : current;
    }

    /** The future completes once the status tells the cluster's first answer. */
    synchronized CompletableFuture<Void> start() {
        enter(State.STARTING, null);
        return consume();
    }

    /** The future completes once the handlers have returned. The client has reported any ack that it lost then. */
    synchronized CompletableFuture<Void> stop() {
        SluiceConsumer last = consumer;
        consumer = null;
        enter(State.STOPPED, null);
        return last == null ? CompletableFuture.completedFuture(null) : last.stop().exceptionally(failure -> null);
    }

    private CompletableFuture<Void> consume() {
        SluiceConsumer started = builder.start(this::handle);
        consumer = started;
        return started.ready().handle((nothing, refusal) -> {
            if (refusal == null) {
                accepted(started);
                started.finished().whenComplete((none, failure) -> ended(started, failure));
            } else {
                ended(started, refusal);
            }
            return null;
        });
    }

    private void handle(Delivery delivery) throws Exception {
        try {
            handler.handle(delivery);
            mistake.set(null);
        } catch (Exception e) {
            SluiceException found = Refusals.mistakeIn(e).orElseThrow(() -> e);
            if (mistake.getAndSet(found) == null) {
                LOG.error("The listener {} cannot ask its quotas, and snoozes each message for {} ms: {}", name,
                        retryInterval.toMillis(), found.getMessage());
            }
            throw new SnoozeException(retryInterval);
        }
    }

    private synchronized void accepted(SluiceConsumer which) {
        if (which == consumer) {
            LOG.info("The listener {} is running", name);
            enter(State.RUNNING, null);
        }
    }

    private synchronized void ended(SluiceConsumer which, Throwable failure) {
        if (which != consumer) {
            return;
        }
        SluiceException cause = failure != null && failure.getCause() instanceof SluiceException refusal ? refusal
                : SluiceException.of(ErrorCodes.CLOSED, "the client was closed", failure);
        if (status.failure().filter(earlier -> earlier.code().equals(cause.code())).isEmpty()) {
            LOG.error("The listener {} has failed, and is tried again every {} ms: {}", name, retryInterval.toMillis(),
                    cause.getMessage());
        }
        enter(State.FAILED, cause);
        CompletableFuture.delayedExecutor(retryInterval.toMillis(), MILLISECONDS).execute(() -> retry(which));
    }

    private synchronized void retry(SluiceConsumer failed) {
        try {
            if (failed == consumer) {
                consume();
            }
        } catch (SluiceException.Closed e) {
            LOG.error("The listener {} cannot be tried again, as its client is closed", name);
            enter(State.FAILED, e);
        }
    }

    private void enter(State state, SluiceException failure) {
        status = new ListenerStatus(name, state, Optional.ofNullable(failure));
    }
}

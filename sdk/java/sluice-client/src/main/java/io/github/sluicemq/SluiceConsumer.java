package io.github.sluicemq;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a handler for each message of a queue or a topic. It carries on through failovers and outages of any length,
 * until it is closed or the cluster ends it, as when its queue is deleted.
 */
public final class SluiceConsumer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(SluiceConsumer.class);
    /** Threads are woken a few at a time, since quick handlers may leave nothing for the later ones. */
    private static final int MAX_WAKING = 4;
    /** How long an interrupted handler may take to end, before its message is handed back anyway. */
    private static final Duration INTERRUPT_TIMEOUT = Duration.ofSeconds(5);

    record Source(String name, boolean topic, String durable, int prefetch) {
    }

    // The session's lock guards all that changes.
    final Source source;
    final Concurrency concurrency;
    long acked;

    private final Session session;
    private final MessageHandler handler;
    private final boolean manualAck;
    private final long maxMessages;
    private final Duration grace;

    /** The one that takes deliveries, or null. The list adds those that drain, the oldest first. */
    private Subscription current;
    private final List<Subscription> subscriptions = new ArrayList<>();
    private final Set<Thread> workers = new HashSet<>();
    private int waking;

    private final Pending<Void> ready;
    private final Pending<Void> finished;
    private final CompletableFuture<Void> readyFuture;
    private final CompletableFuture<Void> finishedFuture;
    private final CountDownLatch finishedLatch = new CountDownLatch(1);
    private final List<Future<?>> stopTimers = new ArrayList<>();
    private boolean stopping;
    private volatile boolean interrupted;
    private boolean abandoned;
    private Refusal failure;

    private SluiceConsumer(Builder builder, MessageHandler handler) {
        this.handler = requireNonNull(handler, "handler");
        session = builder.session;
        int fromUrl = builder.topic ? session.settings.topicPrefetch() : session.settings.queuePrefetch();
        source = new Source(builder.name, builder.topic, builder.durable,
                builder.prefetch == ServerUrl.NO_PREFETCH ? fromUrl : builder.prefetch);
        concurrency = new Concurrency(builder.least, builder.most);
        manualAck = builder.manualAck;
        maxMessages = builder.maxMessages;
        grace = builder.grace;
        ready = new Pending<>(session);
        finished = new Pending<>(session);
        readyFuture = ready.future();
        finishedFuture = finished.future();
    }

    /**
     * Completes when the cluster first accepts the consumer. A topic's subscriber gets what is published from then on.
     * It fails if the consumer ends before that.
     */
    public CompletableFuture<Void> ready() {
        return readyFuture.copy();
    }

    /**
     * Completes when the consumer has ended and its handlers have returned. It fails if the cluster refused or ended
     * the consumer, or if one of its last acks is not confirmed.
     */
    public CompletableFuture<Void> finished() {
        return finishedFuture.copy();
    }

    /** Starts no more handlers, lets the running ones finish, and hands back the rest. Returns {@link #finished()}. */
    public CompletableFuture<Void> stop() {
        session.locked(() -> beginStop(grace));
        return finished();
    }

    /**
     * Like {@link #stop()}, and waits, unless one of its own handlers calls it. Failures go to the client's
     * {@code onError} and to {@link #finished()}, and are not thrown here.
     */
    @Override
    public void close() {
        stop();
        awaitFinish(Durations.FOREVER);
        session.catchUp();
    }

    void subscribe() {
        Link link = session.connector.current();
        if (current == null && !stopping && link != null && !link.draining) {
            current = new Subscription(this, link);
            subscriptions.add(current);
            current.open();
        }
    }

    void accepted() {
        ready.succeed(null);
    }

    void refused(Refusal refusal) {
        if (!stopping) {
            failure = refusal;
            session.report(refusal.reworded(refusal.code(),
                    "the consumer of \"" + source.name() + "\" has ended: " + refusal.message()));
            beginStop(grace);
        }
    }

    void unconfirmed(Refusal refusal) {
        session.report(refusal);
        failure = stopping && failure == null ? refusal : failure;
    }

    boolean isCurrent(Subscription subscription) {
        return current == subscription;
    }

    void retire(Subscription subscription) {
        current = current == subscription ? null : current;
    }

    void ended(Subscription subscription) {
        retire(subscription);
        subscriptions.remove(subscription);
        if (current != null) {
            current.progress();
        } else if (subscription.link.failure != null) {
            subscribe();
        }
        proceed();
    }

    /** Handlers that outlast the grace are interrupted. A later call may bring that forward. */
    void beginStop(Duration handlerGrace) {
        if (finished.isAnswered() || stopping && handlerGrace.compareTo(grace) >= 0) {
            return;
        }
        stopping = true;
        long nanos = Durations.nanos(handlerGrace.compareTo(grace) < 0 ? handlerGrace : grace);
        stopTimers.add(session.schedule(nanos, this::interrupt));
        stopTimers.add(session.schedule(nanos + INTERRUPT_TIMEOUT.toNanos(), this::abandon));
        subscriptions.forEach(Subscription::progress);
        proceed();
    }

    /** Ends without waiting for handlers any longer. */
    void abandon() {
        abandoned = true;
        proceed();
    }

    /** Called without the lock. */
    void awaitFinish(Duration timeout) {
        if (!session.read(() -> workers.contains(Thread.currentThread()))) {
            Pending.waitFor(finishedLatch, timeout);
        }
    }

    /** How many handlers could start now. */
    int room() {
        if (stopping) {
            return 0;
        }
        long needed = maxMessages - acked;
        for (Subscription subscription : subscriptions) {
            needed -= subscription.held.size();
        }
        return (int) Math.max(0, Math.min(concurrency.idle(), needed));
    }

    /** Does whatever the last change has made possible. */
    void proceed() {
        if (acked >= maxMessages && !stopping) {
            beginStop(grace);
        }
        int unstarted = 0;
        for (Subscription subscription : subscriptions) {
            unstarted += subscription.unstarted.size();
            boolean drained = subscription != current && subscription.held.isEmpty()
                    && subscription.unstarted.isEmpty();
            if (abandoned || subscription.isIdle() && (stopping || drained)) {
                subscription.close();
            }
        }
        for (int wanted = Math.min(MAX_WAKING, Math.min(unstarted, room())); waking < wanted; waking++) {
            session.execute(this::work);
        }
        if (stopping && subscriptions.isEmpty() && (concurrency.busy() == 0 || abandoned)) {
            finish();
        }
    }

    private void finish() {
        if (session.consumers.remove(this)) {
            stopTimers.forEach(timer -> timer.cancel(false));
            ready.fail(failure != null ? failure
                    : Refusal.of(ErrorCodes.CANCELED, "the consumer was stopped before the cluster had accepted it"));
            finished.answer(null, failure);
            session.afterUnlock(finishedLatch::countDown);
        }
    }

    private void interrupt() {
        interrupted = true;
        workers.forEach(Thread::interrupt);
    }

    /** Runs handlers for as long as messages are waiting. */
    private void work() {
        Delivery delivery = session.read(() -> {
            waking--;
            workers.add(Thread.currentThread());
            return take();
        });
        while (delivery != null) {
            Delivery handled = delivery;
            Verdict verdict = handle(handled);
            delivery = session.read(() -> {
                conclude(handled, verdict);
                return take();
            });
        }
    }

    /** Taking and recalling both happen under the lock, so a recalled message has never run. */
    private Delivery take() {
        Thread.interrupted(); // the last handler's interrupt is not the next one's
        Delivery delivery = null;
        for (Subscription subscription : subscriptions) {
            if (delivery == null && !subscription.unstarted.isEmpty() && room() > 0) {
                concurrency.enter();
                delivery = subscription.start();
            }
        }
        if (delivery == null) {
            workers.remove(Thread.currentThread());
        }
        proceed();
        return delivery;
    }

    private Verdict handle(Delivery delivery) {
        Tracing.Span span = session.tracer.process(source.name(), delivery);
        Verdict verdict = Verdict.DONE;
        try {
            handler.handle(delivery);
        } catch (Throwable e) {
            verdict = Verdict.of(e);
        }
        if (verdict.spendsAttempt() && interrupted) {
            verdict = Verdict.RELEASED; // the consumer ended it, and the message is not to blame
        }
        if (verdict.failure() != null) {
            LOG.warn("The handler failed on {}", delivery, verdict.failure());
        }
        Verdict outcome = verdict == Verdict.DONE && delivery.isSettled() ? delivery.verdict : verdict;
        if (outcome == Verdict.DONE || outcome.failure() != null) {
            span.end(outcome.failure());
        } else {
            span.endSnoozed();
        }
        TraceContext.setCurrent(null);
        return verdict;
    }

    private void conclude(Delivery delivery, Verdict verdict) {
        concurrency.leave();
        delivery.subscription.returned(delivery);
        if (!delivery.isSettled() && !(manualAck && verdict == Verdict.DONE)) {
            delivery.subscription.settle(delivery, verdict, null);
        }
        if (current != null) {
            current.progress();
        }
    }

    /** Says what a consumer reads, and how. It comes from {@link SluiceClient#consumer(String)}. */
    public static final class Builder {
        private final Session session;
        private final String name;
        private boolean topic;
        private String durable = "";
        private int least = 1;
        private int most = 1;
        private int prefetch = ServerUrl.NO_PREFETCH;
        private boolean manualAck;
        private long maxMessages = Long.MAX_VALUE;
        private Duration grace = Duration.ofSeconds(30);

        Builder(Session session, String name) {
            this.session = session;
            this.name = requireNonNull(name, "name");
        }

        /** Makes the name a topic or a pattern of topics. The subscription ends with the consumer. */
        public Builder topic() {
            topic = true;
            return this;
        }

        /** Reads a topic through a named subscription, which keeps messages for its consumers, who share them. */
        public Builder durable(String subscription) {
            if (subscription.isEmpty()) {
                throw new IllegalArgumentException("the name of the durable subscription is empty; give one");
            }
            durable = subscription;
            return topic();
        }

        /** Runs up to so many handlers at once; 1 by default. */
        public Builder concurrency(int handlers) {
            return concurrency(handlers, handlers);
        }

        /** Starts at the least, doubles whenever all handlers are busy, and halves again when most are idle. */
        public Builder concurrency(int atLeast, int atMost) {
            if (atLeast < 1 || atMost < atLeast) {
                throw new IllegalArgumentException("a concurrency from " + atLeast + " to " + atMost
                        + " is not possible; use 1 or more, the lower first");
            }
            least = atLeast;
            most = atMost;
            return this;
        }

        /** The most messages to hold unstarted, in place of the URL's or the policy's. It is seldom needed. */
        public Builder prefetch(int messages) {
            if (messages < 0) {
                throw new IllegalArgumentException("the prefetch is " + messages + "; use 0 or more");
            }
            prefetch = messages;
            return this;
        }

        /** Leaves a message held when its handler returns, until it is settled or the queue's ack timeout ends. */
        public Builder manualAck() {
            manualAck = true;
            return this;
        }

        /** Ends the consumer once so many messages are acked. It never starts more than could be needed for that. */
        public Builder maxMessages(long messages) {
            if (messages < 1) {
                throw new IllegalArgumentException("the most messages is " + messages + "; use 1 or more");
            }
            maxMessages = messages;
            return this;
        }

        /**
         * How long handlers may go on after a stop; 30 s by default. They are then interrupted, and what they throw
         * spends no attempt.
         */
        public Builder shutdownGrace(Duration duration) {
            grace = Durations.notNegative(duration, "shutdown grace");
            return this;
        }

        /** Starts the consumer without waiting, also while no node can be reached. */
        public SluiceConsumer start(MessageHandler handler) {
            SluiceConsumer consumer = new SluiceConsumer(this, handler);
            session.locked(() -> {
                if (session.closing) {
                    throw Refusal.CLOSED.toException();
                }
                session.consumers.add(consumer);
                consumer.subscribe();
            });
            return consumer;
        }
    }
}

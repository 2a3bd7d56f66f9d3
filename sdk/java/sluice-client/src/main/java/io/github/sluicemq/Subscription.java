package io.github.sluicemq;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** A consumer as one node knows it. Its leases end with it. Guarded by the session's lock. */
final class Subscription implements Request {
    private static final Refusal STOPPED = Refusal.of(ErrorCodes.LEASE_EXPIRED, "its consumer has stopped");
    private static final int NO_REPORT = -1;

    final Link link;
    final Deque<Delivery> unstarted = new ArrayDeque<>();
    /** Started and not settled, in the order of their tags. */
    final Set<Delivery> held = new LinkedHashSet<>();

    private final Session session;
    private final SluiceConsumer consumer;
    private final long id;
    /** The tag that was started last. */
    private long taken;
    private int running;
    /** The handlers that were already running at the last tick. */
    private int lasting;
    private long takenAtTick;

    /** The acks for the next write, or null. */
    private Settlement batch;
    private boolean hasProgress;
    /** Its settle and stop frames that await a reply. */
    private int unanswered;
    private boolean closing;
    /** Why the node no longer knows it. */
    private Refusal ended;

    Subscription(SluiceConsumer consumer, Link link) {
        this.consumer = consumer;
        this.link = link;
        session = link.session;
        id = session.nextSerial();
    }

    void open() {
        link.subscriptions.put(id, this);
        link.send(this);
    }

    @Override
    public void write(FrameWriter out, long requestId) {
        SluiceConsumer.Source source = consumer.source;
        out.begin("consume", requestId).number("consumer", id).text("from", source.name()).flag("topic", source.topic())
                .text("durable", source.durable()).numberUnless("prefetch", source.prefetch(), ServerUrl.NO_PREFETCH)
                .flag("paced", true).number("idle", consumer.room()).end();
    }

    @Override
    public void replied(Reply reply) {
        if (reply.refusal() == null) {
            consumer.accepted();
        } else {
            refused(reply.refusal());
        }
    }

    /** A link that fails ends its subscriptions itself. */
    @Override
    public void lost(Refusal cause) {
    }

    void refused(Refusal refusal) {
        if (refusal.isTransient()) {
            session.schedule(Math.max(refusal.pauseNanos(), Link.TICK), consumer::subscribe);
        } else {
            consumer.refused(refusal);
        }
        end(refusal);
    }

    void receive(Delivery delivery) {
        delivery.subscription = this;
        unstarted.add(delivery);
        consumer.proceed();
    }

    Delivery start() {
        Delivery delivery = unstarted.remove();
        held.add(delivery);
        taken = delivery.tag;
        running++;
        progress();
        return delivery;
    }

    void returned(Delivery delivery) {
        running--;
        if (delivery.tag <= takenAtTick) {
            lasting--;
        }
    }

    /** Only a long handler causes a renewal, so that a message which is merely left unacked does time out. */
    void tick() {
        if (lasting > 0) {
            link.out().begin("renew", 0).number("consumer", id).end();
        }
        lasting = running;
        takenAtTick = taken;
        consumer.concurrency.tick();
    }

    /** Hands back what no handler has seen. It answers a recall, so it sends a frame even if there is nothing. */
    void releaseUnstarted() {
        if (closing) {
            return;
        }
        do {
            List<Long> tags = new ArrayList<>();
            while (!unstarted.isEmpty() && tags.size() < Frame.MAX_ITEMS) {
                tags.add(unstarted.remove().tag);
            }
            beginSettle(link.out(), 0).text("verdict", Verdict.RELEASED.name()).numbers("tags", tags).end();
        } while (!unstarted.isEmpty());
        consumer.proceed();
    }

    /**
     * Finishes what it has started, while a successor takes over. What a subscriber that is not durable handed back
     * would be lost, so it finishes that too.
     */
    void drain() {
        consumer.retire(this);
        if (!consumer.source.topic() || !consumer.source.durable().isEmpty()) {
            releaseUnstarted();
        }
        consumer.proceed();
    }

    boolean isIdle() {
        return running == 0;
    }

    /** Has the node take back whatever is still held, with no attempt spent. */
    void close() {
        if (closing || link.failure != null) {
            return;
        }
        sendBatch();
        closing = true;
        unanswered++;
        link.send(new Stop());
    }

    void end(Refusal cause) {
        if (ended != null) {
            return;
        }
        ended = cause;
        if (batch != null) {
            batch.conclude(noLease());
            batch = null;
        }
        held.clear();
        unstarted.clear();
        link.subscriptions.remove(id);
        consumer.ended(this);
    }

    /** Settles a delivery at the user's wish. */
    CompletableFuture<Void> byHand(Consumer<Pending<Void>> settle) {
        Pending<Void> confirmation = new Pending<>(session);
        return confirmation.future(Durations.FOREVER, () -> {
            settle.accept(confirmation);
            consumer.proceed();
        });
    }

    /** An ack joins the batch for the next write, and the rarer verdicts go alone. The confirmation may be null. */
    void settle(Delivery delivery, Verdict verdict, Pending<Void> confirmation) {
        if (isTooLate(delivery, verdict, confirmation)) {
            return;
        }
        letGo(delivery, verdict);
        if (verdict != Verdict.DONE) {
            Settlement alone = new Settlement(verdict).tell(confirmation);
            alone.tags.add(delivery.tag);
            alone.send();
            return;
        }
        batch = batch == null ? new Settlement(Verdict.DONE) : batch;
        batch.tell(confirmation).tags.add(delivery.tag);
        if (batch.tags.size() == Frame.MAX_ITEMS) {
            sendBatch();
        }
    }

    void ackThrough(Delivery last, Pending<Void> confirmation) {
        if (isTooLate(last, Verdict.DONE, confirmation)) {
            return;
        }
        sendBatch(); // it names earlier tags, which must still be held when it arrives
        held.stream().takeWhile(earlier -> earlier.tag <= last.tag).toList()
                .forEach(earlier -> letGo(earlier, Verdict.DONE));
        Settlement all = new Settlement(Verdict.DONE).tell(confirmation);
        all.upTo = last.tag;
        all.send();
    }

    void committed(Delivery delivery) {
        if (!delivery.isSettled()) {
            letGo(delivery, Verdict.DONE);
            consumer.proceed();
        }
    }

    /** Has the next write report its acks and progress. */
    void progress() {
        if (!hasProgress && link.failure == null) {
            hasProgress = true;
            link.report(this);
        }
    }

    /** Called by the link's writer. Acks and progress go as one frame. */
    void report() {
        if (ended == null && !closing) {
            if (batch != null) {
                sendBatch();
            } else if (hasProgress) {
                beginSettle(link.out(), 0).end();
            }
        }
    }

    private void sendBatch() {
        if (batch != null) {
            batch.send();
            batch = null;
        }
    }

    private FrameWriter beginSettle(FrameWriter out, long requestId) {
        hasProgress = false;
        return out.begin("settle", requestId).number("consumer", id).number("taken", taken)
                .numberUnless("idle", consumer.isCurrent(this) ? consumer.room() : NO_REPORT, NO_REPORT);
    }

    private void letGo(Delivery delivery, Verdict verdict) {
        delivery.verdict = verdict;
        held.remove(delivery);
        if (verdict == Verdict.DONE) {
            consumer.acked++;
        }
        link.report(this);
    }

    /** Refuses an attempt to settle a delivery whose lease is known to be gone. */
    private boolean isTooLate(Delivery delivery, Verdict verdict, Pending<Void> confirmation) {
        if (delivery.isSettled()) {
            confirmation.fail(Refusal.of(ErrorCodes.LEASE_EXPIRED,
                    "message " + delivery.id() + " is already settled; settle it only once"));
            return true;
        }
        if (ended == null && !closing) {
            return false;
        }
        delivery.verdict = verdict;
        new Settlement(verdict).tell(confirmation).conclude(noLease());
        return true;
    }

    private Refusal noLease() {
        return Refusal.of(ErrorCodes.LEASE_EXPIRED, "a message of \"" + consumer.source.name()
                + "\" is no longer held and may come again: " + (ended == null ? STOPPED : ended).message());
    }

    private void answered() {
        if (--unanswered == 0 && closing) {
            end(STOPPED);
        }
    }

    /** One settle frame, and those who wait for its reply. */
    private final class Settlement implements Request {
        final List<Long> tags = new ArrayList<>();
        long upTo;

        private final Verdict verdict;
        private final List<Pending<Void>> confirmations = new ArrayList<>();

        Settlement(Verdict verdict) {
            this.verdict = verdict;
        }

        Settlement tell(Pending<Void> confirmation) {
            if (confirmation != null) {
                confirmations.add(confirmation);
            }
            return this;
        }

        void send() {
            unanswered++;
            link.send(this);
        }

        void conclude(Refusal refusal) {
            confirmations.forEach(confirmation -> confirmation.answer(null, refusal));
            if (refusal != null) {
                consumer.unconfirmed(refusal);
            }
        }

        @Override
        public void write(FrameWriter out, long requestId) {
            beginSettle(out, requestId).text("verdict", verdict.name()).numbers("tags", tags).number("up_to", upTo)
                    .number("delay_ms", Durations.millis(verdict.delay())).text("reason", verdict.reason()).end();
        }

        @Override
        public void replied(Reply reply) {
            conclude(reply.refusal());
            answered();
        }

        @Override
        public void lost(Refusal cause) {
            conclude(Refusal.of(ErrorCodes.OUTCOME_UNKNOWN, "an ack for \"" + consumer.source.name()
                    + "\" was sent and not confirmed, so its message may come again: " + cause.message()));
        }
    }

    private final class Stop implements Request {
        @Override
        public void write(FrameWriter out, long requestId) {
            out.begin("stop", requestId).number("consumer", id).end();
        }

        @Override
        public void replied(Reply reply) {
            answered();
        }

        @Override
        public void lost(Refusal cause) {
        }
    }
}

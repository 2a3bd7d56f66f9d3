package io.github.sluicemq;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * Publishes and acks that take effect together or not at all. Nothing is sent before {@link #commit()}, so to roll
 * back, drop it. It is for one thread at a time, and one commit.
 */
public final class Transaction {
    private final Session session;
    private final List<Message> messages = new ArrayList<>();
    private final List<Delivery> acks = new ArrayList<>();
    private boolean ended;

    Transaction(Session session) {
        this.session = session;
    }

    /** Adds a copy of the bytes, for a queue. */
    public Transaction publish(String queue, byte[] body) {
        return publish(Message.toQueue(queue).body(body).build());
    }

    /** Adds the text, as UTF-8, for a queue. */
    public Transaction publish(String queue, String body) {
        return publish(Message.toQueue(queue).body(body).build());
    }

    /** Adds a message. What it says about waiting for room applies to the whole transaction. */
    public Transaction publish(Message message) {
        checkOpen();
        messages.add(requireNonNull(message, "message"));
        return this;
    }

    /** Adds the ack of a message that this client holds. Once committed, how its handler ends no longer matters. */
    public Transaction ack(Delivery delivery) {
        checkOpen();
        if (delivery.subscription.link.session != session) {
            throw new IllegalArgumentException(
                    "message " + delivery.id() + " came through another client; begin the transaction on that one");
        }
        acks.add(delivery);
        return this;
    }

    /**
     * Applies the transaction once, also across a failover, and ends it. After any exception but
     * {@link SluiceException.OutcomeUnknown}, none of it took effect.
     *
     * @throws SluiceException.LeaseExpired if an acked message is no longer held, and will come again
     */
    public void commit() {
        commit(Durations.FOREVER);
    }

    /** Like {@link #commit()}, and withdraws the transaction after the timeout. */
    public void commit(Duration timeout) {
        Durations.positive(timeout, "timeout");
        checkOpen();
        ended = true;
        if (messages.isEmpty() && acks.isEmpty()) {
            return;
        }
        List<Tracer.Traced> traced = messages.stream().map(session.tracer::publish).toList();
        Commit commit = new Commit(session, traced.stream().map(Tracer.Traced::message).toList(), List.copyOf(acks));
        try {
            commit.await(timeout);
            traced.forEach(publish -> publish.span().end(null));
        } catch (SluiceException e) {
            traced.forEach(publish -> publish.span().end(e));
            throw e;
        }
    }

    private void checkOpen() {
        if (ended) {
            throw new IllegalStateException("the transaction has ended with its commit; begin another");
        }
    }
}

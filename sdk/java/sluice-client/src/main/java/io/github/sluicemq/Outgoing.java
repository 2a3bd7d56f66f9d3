package io.github.sluicemq;

import java.time.Duration;
import java.util.function.Supplier;

/** A publish or a transaction, from the call until its producer forgets it. Guarded by the session's lock. */
abstract class Outgoing extends Pending<Receipt> implements Request {
    final long cost;
    Producer producer;
    Outgoing previous;
    Outgoing next;
    long seq;
    /** Once set it stays so, and means that this may be stored. */
    boolean resent;

    private final WhenFull whenFull;
    private final Duration fullTimeout;
    private long ticket;
    private boolean sent;
    private long firstSent;
    /** Its id while it is in flight, and otherwise 0. */
    private long requestId;
    /** Why it is no longer wanted, and what it was waiting for then. */
    private Throwable withdrawn;
    private Refusal heldBy;

    Outgoing(Session session, long cost, WhenFull whenFull, Duration fullTimeout) {
        super(session);
        this.cost = cost;
        this.whenFull = whenFull;
        this.fullTimeout = fullTimeout;
    }

    /** The queue or topic to name when it is blocked. */
    abstract String destination();

    /** What to call it in an error. */
    abstract String describe();

    /** The key by which a quota may block it. That of a message with none may be in a header. */
    abstract String key(String keyHeader);

    /** Refuses what the node would, without the cost of sending it. Otherwise null. */
    Refusal oversize(Handshake.Welcome limits) {
        return cost <= limits.maxFrame() ? null : Refusal.of(ErrorCodes.TOO_LARGE,
                describe() + " has " + cost + " bytes and the node accepts " + limits.maxFrame() + "; split it");
    }

    /** The link that it must go on while that lives, or null. */
    Link boundTo() {
        return null;
    }

    /** Called as it is first sent. */
    void departed() {
    }

    /** Puts it behind its producer's others, unless it is refused, or the client is down. */
    final void submit(Refusal invalid, Supplier<Producer> target) {
        Refusal refusal = invalid == null ? session.connector.down() : invalid;
        if (refusal != null) {
            fail(refusal);
            return;
        }
        ticket = session.unconfirmed.add();
        target.get().append(this);
        producer.pump();
    }

    final void sendOn(Link link, long now) {
        if (!sent) {
            sent = true;
            firstSent = now;
            departed();
        }
        requestId = link.send(this);
    }

    final boolean wasSent() {
        return sent;
    }

    final boolean isInFlight() {
        return requestId != 0;
    }

    final FrameWriter begin(FrameWriter out, String op, long id) {
        return out.begin(op, id).text("producer", producer.name).number("seq", seq).number("seen", producer.seen())
                .flag("resent", resent).number("age_ms", resent ? Durations.millis(System.nanoTime() - firstSent) : 0)
                .text("when_full", whenFull.wireName).number("full_timeout_ms", Durations.millis(fullTimeout));
    }

    @Override
    public final void replied(Reply reply) {
        land();
        producer.heard(reply);
        Refusal refusal = reply.refusal();
        if (refusal == null) {
            conclude(new Receipt(reply.messageId(), reply.duplicate()), null);
        } else {
            refused(reply, refusal);
        }
        producer.pump();
    }

    private void refused(Reply reply, Refusal refusal) {
        resent |= refusal.is(ErrorCodes.UNAVAILABLE);
        if (reply.split()) {
            producer.turnedBack(this, reply);
        }
        if (withdrawn != null && (refusal.isTransient() || refusal.is(ErrorCodes.CANCELED) || reply.split())) {
            // What the node says of a quota as it lets go is newer than the wait that it named first.
            boolean byQuota = refusal.is(ErrorCodes.CANCELED) && !refusal.limit().isEmpty();
            abort(Refusal.withdrawn(withdrawn,
                    byQuota ? refusal.reworded(ErrorCodes.QUOTA_EXCEEDED, refusal.message()) : heldBy));
        } else if (!reply.split() && refusal.isTransient() && mayRetry()) {
            producer.shed(this, refusal);
        } else if (!reply.split()) {
            conclude(null, refusal);
        }
    }

    private boolean mayRetry() {
        return resent || whenFull != WhenFull.FAIL
                && (fullTimeout.isZero() || System.nanoTime() - firstSent < Durations.nanos(fullTimeout));
    }

    @Override
    public final void lost(Refusal cause) {
        land();
        resent = true;
        boolean exhausted = producer.lostLink();
        if (withdrawn != null) {
            abort(Refusal.withdrawn(withdrawn, cause));
        } else if (exhausted) {
            abort(cause);
        }
    }

    /** Repeats a withdrawal, which the node ignores while the publish is in its log. */
    @Override
    public final void blocked(Refusal cause) {
        if (withdrawn != null) {
            producer.link.cancel(requestId);
        }
        producer.block(this, cause);
    }

    @Override
    public final boolean isParked() {
        return producer.isBlocked();
    }

    @Override
    final void withdraw(Throwable reason) {
        if (withdrawn != null) {
            return;
        }
        withdrawn = reason;
        heldBy = producer.causeFor(this);
        if (isInFlight()) {
            producer.link.cancel(requestId);
            session.schedule(WITHDRAW_TIMEOUT, () -> fail(unknown(reason.getMessage(), reason)));
        } else {
            abort(Refusal.withdrawn(reason, heldBy));
            producer.pump();
        }
    }

    /** Ends it, while it is not in flight, without the cluster's answer. */
    final void abort(Refusal cause) {
        conclude(null, resent ? unknown(cause.message(), cause.cause()) : cause);
    }

    @Override
    void answered(Refusal failure) {
        if (ticket != 0) {
            session.unconfirmed.remove(ticket);
        }
    }

    private Refusal unknown(String why, Throwable cause) {
        return Refusal.of(ErrorCodes.OUTCOME_UNKNOWN, describe() + " was sent and may or may not be stored: " + why)
                .because(cause);
    }

    private void land() {
        requestId = 0;
        producer.landed(this);
    }

    private void conclude(Receipt receipt, Refusal refusal) {
        producer.remove(this);
        answer(receipt, refusal);
    }
}

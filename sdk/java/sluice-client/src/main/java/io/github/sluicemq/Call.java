package io.github.sluicemq;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;

/** A request outside any producer or consumer, with its retries. Guarded by the session's lock. */
abstract class Call<T> extends Pending<T> implements Request {
    /** The link that it is in flight on, or null. */
    Link link;
    long id;
    /** What the node last said that it waits for, or null. */
    Refusal heldBy;
    /** When it began to wait for a link, or for room on one. */
    long queuedAt;

    private final Losses losses = new Losses();
    /** Set during the pause before it is asked again. */
    private Future<?> retry;

    Call(Session session) {
        super(session);
    }

    /** Takes the reply, and answers the call or has it retried. */
    abstract void conclude(Reply reply);

    /** Whether it may be sent again although it may have taken effect. */
    abstract boolean isRepeatable();

    /** Takes a reply that came after the call was withdrawn. */
    void discardReply(Reply reply) {
    }

    final T await(Duration timeout) {
        return await(timeout, this::place);
    }

    final CompletableFuture<T> future(Duration timeout) {
        return future(timeout, this::place);
    }

    void place() {
        session.calls.place(this);
    }

    void sendOn(Link target) {
        link = target;
        heldBy = null;
        id = target.send(this);
    }

    void failUnsent(Refusal cause) {
        fail(cause);
    }

    final void retryAfter(Refusal refusal) {
        heldBy = refusal;
        session.calls.pause(this);
        retry = session.schedule(refusal.pauseNanos(), () -> {
            retry = null;
            session.calls.remove(this);
            if (!isAnswered()) {
                place();
            }
        });
    }

    @Override
    public final void replied(Reply reply) {
        losses.reset();
        if (isAnswered()) {
            discardReply(reply);
        } else {
            conclude(reply);
        }
        link = null;
    }

    @Override
    public void blocked(Refusal cause) {
        losses.reset();
        heldBy = cause;
    }

    @Override
    public void lost(Refusal cause) {
        boolean exhausted = losses.exhaustedBy(link);
        link = null;
        heldBy = null;
        if (isAnswered()) {
            return;
        }
        if (isRepeatable() && !exhausted) {
            place();
        } else {
            fail(Refusal.of(ErrorCodes.OUTCOME_UNKNOWN, "the request was sent and its outcome is unknown: "
                    + cause.message()).because(cause.cause()));
        }
    }

    @Override
    void withdraw(Throwable reason) {
        if (link != null) {
            super.withdraw(reason);
            return;
        }
        session.calls.remove(this);
        if (retry != null) {
            retry.cancel(false);
        }
        failUnsent(Refusal.withdrawn(reason, heldBy == null ? session.calls.explain() : heldBy));
    }
}

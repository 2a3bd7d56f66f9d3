package io.github.sluicemq;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;

/** Asks quotas for room. After a failover it asks again under the same number, and so is charged once. */
abstract class AcquireCall<T> extends Call<T> {
    private static final Duration LONGEST_WAIT = Duration.ofDays(1);

    private final QuotaRequest request;
    private final Duration timeout;
    private final boolean waits;
    /** When the wait for room ends. The node is told, so that it can refuse at once what would come too late. */
    private final long until;
    /** Whether the timeout is that end, so that the node's refusal, which says more, follows it closely. */
    private final boolean refusedAtTimeout;
    /** Is 0 until it is first sent. */
    private long seq;

    private AcquireCall(Session session, QuotaRequest request, Duration defaultWait) {
        super(session);
        this.request = request;
        timeout = request.timeout().orElse(Durations.FOREVER);
        long wait = Durations.nanos(request.maxWait().orElse(defaultWait));
        waits = wait > 0;
        refusedAtTimeout = Durations.nanos(timeout) <= wait;
        until = System.nanoTime() + Math.min(wait, Durations.nanos(timeout));
    }

    static AcquireCall<Grant> acquire(Session session, QuotaRequest request) {
        return new AcquireCall<>(session, unreserved(request), LONGEST_WAIT) {
            @Override
            void decide(Reply reply) {
                discardReply(reply);
                answer(reply.grant(), reply.refusal());
            }
        };
    }

    static AcquireCall<Decision> tryAcquire(Session session, QuotaRequest request) {
        return new AcquireCall<>(session, unreserved(request), Duration.ZERO) {
            @Override
            void decide(Reply reply) {
                discardReply(reply);
                if (reply.refusal() == null) {
                    succeed(new Decision(reply.grant(), null));
                } else {
                    refuse(reply.refusal());
                }
            }

            @Override
            void refuse(Refusal refusal) {
                answer(new Decision(refusal.grant(), refusal), refusal.isByQuota() ? null : refusal);
            }
        };
    }

    static AcquireCall<Permit> hold(Session session, QuotaRequest request) {
        return new AcquireCall<>(session, request, LONGEST_WAIT) {
            @Override
            void decide(Reply reply) {
                answer(reply.refusal() == null ? new Permit(link, reply) : null, reply.refusal());
            }

            @Override
            void discard(Permit unwanted) {
                unwanted.release(Permit.Outcome.ABANDONED);
            }
        };
    }

    private static QuotaRequest unreserved(QuotaRequest request) {
        if (request.isReservation()) {
            throw new IllegalArgumentException("a reservation needs a permit to be settled with; call hold");
        }
        return request;
    }

    /** Answers the call with the node's last word. */
    abstract void decide(Reply reply);

    /** Answers the call when the node has not. */
    void refuse(Refusal refusal) {
        fail(refusal);
    }

    final T await() {
        return await(timeout);
    }

    final CompletableFuture<T> start() {
        return future(timeout);
    }

    @Override
    public final void write(FrameWriter out, long requestId) {
        out.begin("acquire", requestId).number("wait_ms", waits ? Durations.millis(until - System.nanoTime()) : 0);
        out.flag("resent", seq != 0);
        seq = seq != 0 ? seq : ++session.calls.acquires;
        request.write(out.text("caller", session.calls.caller).number("seq", seq));
        out.end();
    }

    @Override
    final boolean isRepeatable() {
        return true;
    }

    @Override
    public final boolean isParked() {
        return waits;
    }

    @Override
    final void conclude(Reply reply) {
        Refusal refusal = reply.refusal();
        if (refusal != null && refusal.isTransient() && until - System.nanoTime() >= refusal.pauseNanos()) {
            retryAfter(refusal);
        } else {
            decide(reply);
        }
    }

    /** Gives back a permit that nobody will hold. */
    @Override
    final void discardReply(Reply reply) {
        if (reply.permit() != 0) {
            new Permit(link, reply).release(Permit.Outcome.ABANDONED);
        }
    }

    @Override
    final void withdraw(Throwable reason) {
        if (link != null && refusedAtTimeout && reason instanceof TimeoutException) {
            session.schedule(WITHDRAW_TIMEOUT, () -> leave(reason));
        } else {
            leave(reason);
        }
    }

    private void leave(Throwable reason) {
        if (isAnswered()) {
            return;
        }
        if (link == null) {
            super.withdraw(reason);
            return;
        }
        link.cancel(id);
        if (heldBy != null) {
            refuse(Refusal.withdrawn(reason, heldBy));
        } else if (reason instanceof TimeoutException) {
            super.withdraw(reason);
        } else {
            fail(Refusal.of(ErrorCodes.CANCELED, reason.getMessage() + ", and nothing is held").because(reason));
        }
    }
}

package io.github.sluicemq;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;

/** Asks quotas for room. After a failover it asks again under the same number, and so is charged once. */
abstract class AcquireCall<T> extends Call<T> {
    private static final Duration LONGEST_WAIT = Duration.ofDays(1);
    /** Bounds how long a call waits past its timeout, behind others that are being answered. */
    private static final long MAX_BACKLOG = Duration.ofSeconds(10).toNanos();
    private static final Refusal BEHIND =
            Refusal.ownLoad("the cluster answers, but this client's other requests have held the call up for too long");

    private final QuotaRequest request;
    private final Duration timeout;
    /** Is 0 if the timeout holds whatever else is answered. */
    private final long maxSilence;
    private final boolean waits;
    /** When the wait for room ends. The node is told, so that it can refuse at once what would come too late. */
    private final long until;
    /** Whether the timeout is that end, so that the node's refusal, which says more, follows it closely. */
    private final boolean refusedAtTimeout;
    /** Is 0 until it is first sent. */
    private long seq;
    /** Whether the timeout has passed before. */
    private boolean overdue;

    private AcquireCall(Session session, QuotaRequest request, Duration defaultWait) {
        super(session);
        request.checkKeys();
        this.request = request;
        long wait = Durations.nanos(request.maxWait().orElse(defaultWait));
        maxSilence = Durations.nanos(request.maxSilence().orElse(Duration.ZERO));
        timeout = maxSilence > 0 ? Duration.ofNanos(wait + maxSilence) : request.timeout().orElse(Durations.FOREVER);
        waits = wait > 0;
        refusedAtTimeout = Durations.nanos(timeout) <= wait;
        until = System.nanoTime() + Math.min(wait, Durations.nanos(timeout));
    }

    static AcquireCall<Grant> acquire(Session session, QuotaRequest request) {
        return new AcquireCall<>(session, unreserved(request), LONGEST_WAIT) {
            @Override
            void decide(Reply reply) {
                answer(reply.grant(), refusalOfRates(reply));
            }
        };
    }

    static AcquireCall<Decision> tryAcquire(Session session, QuotaRequest request) {
        return new AcquireCall<>(session, unreserved(request), Duration.ZERO) {
            @Override
            void decide(Reply reply) {
                Refusal refusal = refusalOfRates(reply);
                if (refusal == null) {
                    succeed(new Decision(reply.grant(), null));
                } else {
                    refuse(refusal);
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

    /** A permit that is given back at once would limit nothing, so it counts as a refusal. Null after a grant. */
    final Refusal refusalOfRates(Reply reply) {
        discardReply(reply);
        return reply.permit() == 0 ? reply.refusal() : Refusal.of(ErrorCodes.BAD_REQUEST, "the " + request
                + " names a concurrency quota or a breaker, whose permit must be kept until the work ends; call hold");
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
    final long expire(TimeoutException reason) {
        if (maxSilence == 0) {
            return super.expire(reason);
        }
        long now = System.nanoTime();
        long late = now - (until + maxSilence);
        long silenceLeft = maxSilence - (now - session.calls.answeredAt);
        // After a pause of this process, as for garbage collection, answers may be waiting to be read.
        boolean paused = !overdue && late > Link.TICK && link != null;
        overdue = true;
        if (silenceLeft <= 0) {
            return paused ? Link.TICK : super.expire(reason);
        }
        if (late < MAX_BACKLOG) {
            return Math.min(silenceLeft, MAX_BACKLOG - late);
        }
        heldBy = BEHIND;
        return super.expire(reason);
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

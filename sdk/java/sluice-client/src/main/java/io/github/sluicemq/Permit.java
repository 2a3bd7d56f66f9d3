package io.github.sluicemq;

import static java.util.Objects.requireNonNull;

import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * Room in a concurrency quota, a call that a breaker let through, or a reservation. Release it when the work ends. Only
 * the first release counts, so a try-with-resources block can report a failure from inside.
 */
public final class Permit implements AutoCloseable {
    /** How the work ended, from which a breaker or an adaptive quota learns. */
    public enum Outcome {
        OK,
        FAILED,
        /** The call was never made, or its caller gave up, which says nothing of the backend's health. */
        ABANDONED
    }

    private final Session session;
    private final Link link;
    private final Grant grant;
    private final long id;
    /** It only reserves, and so outlasts its link. */
    private final boolean detached;

    private boolean held;
    private boolean settled;
    private int settling;
    /** A release that waits for a settlement, which it would otherwise overtake after a failover. */
    private Outcome afterSettling;
    private volatile boolean lost;
    private Pending<Void> loss;
    private CompletableFuture<Void> lossFuture;

    Permit(Link link, Reply reply) {
        this.link = link;
        session = link.session;
        grant = reply.grant();
        id = reply.permit();
        detached = reply.detached();
        held = id != 0;
        if (held && !detached) {
            link.permits.add(this);
        }
    }

    /** The state of the tightest quota when the permit was granted. */
    public Grant grant() {
        return grant;
    }

    /**
     * Whether its connection ended while it was held. The cluster then gives the room to others, so work that must not
     * exceed the limit should stop. A permit for rates or reservations alone is never lost.
     */
    public boolean isLost() {
        return lost;
    }

    /** Completes once it {@linkplain #isLost() is lost}, and never if it is released first. */
    public CompletableFuture<Void> lost() {
        if (id == 0 || detached) {
            return new CompletableFuture<>();
        }
        return session.read(() -> {
            if (loss == null) {
                loss = new Pending<>(session);
                if (lost) {
                    loss.succeed(null);
                }
                lossFuture = loss.future();
            }
            return lossFuture.copy();
        });
    }

    /** Gives the permit back after work that succeeded, without waiting. */
    public void release() {
        release(Outcome.OK);
    }

    /** Gives the permit back, without waiting. An estimate that has not been settled stays spent. */
    public void release(Outcome outcome) {
        requireNonNull(outcome, "outcome");
        if (id == 0) {
            return;
        }
        session.locked(() -> {
            if (settling > 0) {
                afterSettling = afterSettling == null ? outcome : afterSettling;
            } else if (held && link.failure == null) {
                forget();
                link.send(new Release(outcome));
            }
        });
    }

    /** The same as {@link #release()}. */
    @Override
    public void close() {
        release();
    }

    /**
     * Releases a reservation once its real cost is known: the difference is given back, or charged whether or not there
     * is room. It waits for the cluster, also through a failover. Settling again does nothing.
     *
     * @throws SluiceException.LeaseExpired if it was released or has expired, so that the estimate stays spent
     */
    public void settle(long used) {
        settle(used, Outcome.OK);
    }

    /** Like {@link #settle(long)}, with an outcome for a breaker. */
    public void settle(long used, Outcome outcome) {
        settle(Map.of("", used), outcome);
    }

    /** Like {@link #settle(long)}, with a cost for each quota by its name. */
    public void settle(Map<String, Long> used, Outcome outcome) {
        new Settlement(used, outcome).await(Durations.FOREVER);
    }

    /** Like {@link #settle(long, Outcome)}, without waiting. */
    public CompletableFuture<Void> settleAsync(long used, Outcome outcome) {
        return settleAsync(Map.of("", used), outcome);
    }

    /** Like {@link #settle(Map, Outcome)}, without waiting. */
    public CompletableFuture<Void> settleAsync(Map<String, Long> used, Outcome outcome) {
        return new Settlement(used, outcome).future(Durations.FOREVER);
    }

    void lose() {
        lost = true;
        if (loss != null) {
            loss.succeed(null);
        }
    }

    private void forget() {
        held = false;
        link.permits.remove(this);
    }

    private FrameWriter beginRelease(FrameWriter out, long requestId, Outcome outcome) {
        return out.begin("release", requestId).number("permit", id).flag("failed", outcome == Outcome.FAILED)
                .flag("abandoned", outcome == Outcome.ABANDONED);
    }

    /** A flush and a drain wait for its reply. What that says does not matter: the permit has ended either way. */
    private final class Release implements Request {
        private final Outcome outcome;
        private final long ticket = session.unconfirmed.add();

        Release(Outcome outcome) {
            this.outcome = outcome;
        }

        @Override
        public void write(FrameWriter out, long requestId) {
            beginRelease(out, requestId, outcome).end();
        }

        @Override
        public void replied(Reply reply) {
            session.unconfirmed.remove(ticket);
        }

        @Override
        public void lost(Refusal cause) {
            session.unconfirmed.remove(ticket);
        }
    }

    private final class Settlement extends Call<Void> {
        private final Map<String, Long> used;
        private final Outcome outcome;
        private long ticket;
        /** Once an answer was lost, a permit that is gone has most likely been settled by that request. */
        private boolean repeated;

        Settlement(Map<String, Long> used, Outcome outcome) {
            super(Permit.this.session);
            this.used = Map.copyOf(used);
            this.outcome = requireNonNull(outcome, "outcome");
            this.used.values().forEach(QuotaRequest::checkCost);
            if (used.size() > QuotaRequest.MAX_QUOTAS) {
                throw new IllegalArgumentException(used.size() + " costs are too many; give one for each quota");
            }
        }

        @Override
        void place() {
            if (ticket == 0) {
                ticket = session.unconfirmed.add();
                settling++;
            }
            if (settled) {
                succeed(null);
            } else if (!held) {
                fail(Refusal.of(ErrorCodes.LEASE_EXPIRED,
                        "the permit holds nothing to settle; ask for a reservation, and settle before releasing"));
            } else if (!detached && Permit.this.link.failure == null) {
                sendOn(Permit.this.link); // its node would otherwise go on counting it
            } else {
                super.place();
            }
        }

        @Override
        public void write(FrameWriter out, long requestId) {
            beginRelease(out, requestId, outcome).maps("costs", used.entrySet(),
                    cost -> out.text("quota", cost.getKey()).numberUnless("used", cost.getValue(), -1)).end();
        }

        @Override
        boolean isRepeatable() {
            return true;
        }

        @Override
        public void lost(Refusal cause) {
            repeated = true;
            super.lost(cause);
        }

        @Override
        void failUnsent(Refusal cause) {
            fail(repeated ? cause.reworded(ErrorCodes.OUTCOME_UNKNOWN,
                    "the cost was sent and may or may not be settled: " + cause.message()) : cause);
        }

        @Override
        void conclude(Reply reply) {
            Refusal refusal = reply.refusal();
            if (refusal == null || repeated && refusal.is(ErrorCodes.LEASE_EXPIRED)) {
                succeed(null);
            } else if (refusal.isTransient() || refusal.is(ErrorCodes.OUTCOME_UNKNOWN)) {
                repeated |= !refusal.is(ErrorCodes.OVERLOADED);
                retryAfter(refusal);
            } else {
                fail(refusal);
            }
        }

        @Override
        void discardReply(Reply reply) {
            if (reply.refusal() == null) {
                settled = true;
                forget();
            }
        }

        @Override
        void answered(Refusal failure) {
            if (ticket == 0) {
                return;
            }
            settled |= failure == null;
            if (settled || failure.is(ErrorCodes.LEASE_EXPIRED)) {
                forget();
            }
            if (--settling == 0 && afterSettling != null) {
                release(afterSettling);
            }
            session.unconfirmed.remove(ticket);
        }
    }
}

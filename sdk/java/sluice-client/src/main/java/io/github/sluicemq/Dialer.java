package io.github.sluicemq;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Tries nodes until one accepts. Each gets a head start on the next, and all then go on side by side, so that a frozen
 * one delays no other. Guarded by the session's lock.
 */
final class Dialer {
    private static final long HEAD_START = Duration.ofMillis(250).toNanos();
    private static final long MAX_REDIAL_PAUSE = Duration.ofSeconds(1).toNanos();
    /** Follows a refused login, as a node slows wrong ones for all who share the client's address. */
    private static final long LOGIN_PAUSE = Duration.ofSeconds(10).toNanos();
    private static final long HANDSHAKE_TIMEOUT = Duration.ofSeconds(5).toNanos();

    private final Session session;
    private final List<Target> targets = new ArrayList<>();
    private int started;
    private Future<?> nextStart;
    private boolean cancelled;

    /** The given addresses come first, beginning after the lost one, which may be null. */
    Dialer(Session session, Address lost, String cluster, List<Address> learned) {
        this.session = session;
        List<Address> given = session.settings.addresses();
        after(lost, given).forEach(address -> targets.add(new Target(address, null)));
        after(lost, learned).stream().filter(address -> !given.contains(address))
                .forEach(address -> targets.add(new Target(address, cluster)));
    }

    private static List<Address> after(Address lost, List<Address> addresses) {
        List<Address> rotated = new ArrayList<>(addresses);
        Collections.rotate(rotated, -rotated.indexOf(lost) - 1);
        return rotated;
    }

    void start(long delayNanos) {
        nextStart = session.schedule(delayNanos, this::startNext);
    }

    /** Has a refusal stand for an address until its own attempt ends. */
    void presume(Address address, Refusal failure) {
        targets.stream().filter(target -> target.address.equals(address)).forEach(target -> target.failure = failure);
    }

    void cancel() {
        cancelled = true;
        nextStart.cancel(false);
        for (Target target : targets) {
            if (target.attempt != null) {
                target.attempt.close();
            }
        }
    }

    /** Whether every node has failed, and none because it is not ready yet. */
    boolean allRefused() {
        return targets.stream().allMatch(t -> t.failure != null && !t.failure.is(ErrorCodes.UNAVAILABLE));
    }

    /**
     * A node's own refusal, as of a wrong password, says more than that others cannot be reached. A learned address
     * where no node answered may be out of reach by design, and is left out.
     */
    Refusal explain() {
        List<String> reasons = new ArrayList<>();
        Throwable cause = null;
        Refusal refused = null;
        for (Target target : targets) {
            Refusal failure = target.failure == null ? Handshake.unreachable("no answer yet") : target.failure;
            boolean answered = !failure.code().isEmpty();
            if (failure.is(ErrorCodes.UNAUTHENTICATED)) {
                return failure;
            }
            if (answered && !failure.is(ErrorCodes.UNAVAILABLE)) {
                refused = refused == null ? failure : refused;
            }
            if (answered || target.cluster == null) {
                reasons.add(target.address + ": " + failure.message());
                cause = cause == null ? failure.cause() : cause;
            }
        }
        if (refused != null) {
            return refused;
        }
        String summary = "no node can be reached (" + String.join("; ", reasons) + ")";
        if (targets.stream().allMatch(target -> target.failure != null && target.failure.misconfigured())) {
            return Refusal.of(ErrorCodes.UNAVAILABLE, summary).because(cause).asMisconfigured();
        }
        return Refusal.of(ErrorCodes.UNAVAILABLE,
                summary + "; check the addresses, and that most of the nodes are running").because(cause);
    }

    private void startNext() {
        if (!cancelled && started < targets.size()) {
            nextStart.cancel(false);
            Target target = targets.get(started++);
            target.began = System.nanoTime();
            target.dial();
            start(HEAD_START);
        }
    }

    private final class Target {
        final Address address;
        final String cluster;
        long began;
        Handshake attempt;
        Refusal failure;

        Target(Address address, String cluster) {
            this.address = address;
            this.cluster = cluster;
        }

        void dial() {
            if (cancelled) {
                return;
            }
            Handshake handshake = new Handshake(session.settings, address, cluster, !session.connector.hasConnected());
            attempt = handshake;
            Future<?> deadline = session.schedule(HANDSHAKE_TIMEOUT, () -> ended(handshake,
                    Handshake.unreachable("it does not answer; check the port, and that the node is not frozen")));
            session.execute(() -> {
                Refusal result = handshake.run();
                deadline.cancel(false);
                session.locked(() -> ended(handshake, result));
            });
        }

        private void ended(Handshake handshake, Refusal result) {
            if (cancelled || attempt != handshake) {
                return;
            }
            attempt = null;
            if (result == null) {
                session.connector.found(handshake);
                return;
            }
            handshake.close();
            failure = result;
            // The pause is a fraction of the time spent so far, so a short outage ends almost as soon as it could.
            long pause = result.is(ErrorCodes.UNAUTHENTICATED) ? LOGIN_PAUSE : Math.max(Refusal.MIN_PAUSE.toNanos(),
                    Math.min((System.nanoTime() - began) / 8, MAX_REDIAL_PAUSE));
            session.schedule(ThreadLocalRandom.current().nextLong(pause / 2, pause), this::dial);
            startNext();
            session.connector.attemptFailed(result);
        }
    }
}

package io.github.sluicemq;

import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps a link for new work, and finds another when it dies, drains or falls silent. Guarded by the session's lock. */
final class Connector {
    private static final Logger LOG = LoggerFactory.getLogger(Connector.class);
    /** Spaces out connections that end as soon as they are made. */
    private static final long MIN_LIFETIME = Duration.ofMillis(50).toNanos();
    private static final int MAX_LEARNED = 64;

    private final Session session;
    /** The current link, and those that drain. */
    private final Set<Link> links = new HashSet<>();
    private volatile Link current;
    private Dialer dialer;
    private Future<?> deadline;
    /** Why calls fail at once: the client is closed, has given up waiting, or has met a mistake. */
    private Refusal down;
    /** Set while a caller waits for the first link. */
    private Pending<Void> first;
    private boolean hasConnected;
    private String cluster = "";
    private List<Address> learned = List.of();

    Connector(Session session) {
        this.session = session;
    }

    /** Starts to dial. The waiter, if there is one, fails as soon as every node has refused. */
    void start(Pending<Void> waiter) {
        first = waiter;
        dialer = new Dialer(session, null, cluster, learned);
        dialer.start(0);
        giveUpIn(Durations.nanos(session.settings.giveUpAfter()));
    }

    /** Null while there is none. It may be read without the lock. */
    Link current() {
        return current;
    }

    /**
     * The link for new work, or null. One that drains serves while it has handlers to finish and no successor, as they
     * may need to publish or acquire in order to end.
     */
    Link route() {
        Link link = current;
        return link != null && (!link.draining || !link.subscriptions.isEmpty()) ? link : null;
    }

    Refusal down() {
        return down;
    }

    boolean hasConnected() {
        return hasConnected;
    }

    /** Why there is no route. A mistake stands until a node accepts the client. */
    Refusal explain() {
        if (dialer == null) {
            return Refusal.CLOSED;
        }
        return down != null && down.isMistake() ? down : dialer.explain();
    }

    void learn(Link from, String clusterId, List<String> addresses) {
        if (from == current && session.settings.discover()) {
            if (!cluster.isEmpty() && !clusterId.isEmpty() && !cluster.equals(clusterId)) {
                session.report(Refusal.of(ErrorCodes.UNAVAILABLE, from.address + " now belongs to another cluster, "
                        + "which the client uses from here on; unless yours was restored or started anew, "
                        + "check the address"));
            }
            cluster = clusterId.isEmpty() ? cluster : clusterId;
            learned = clusterId.isEmpty() ? List.of() : addresses.stream().limit(MAX_LEARNED)
                    .flatMap(text -> Address.parse(text, 0).stream()).distinct().toList();
        }
    }

    void seekSuccessor(Link old) {
        if (old == current && dialer == null) {
            dialer = new Dialer(session, old.address, cluster, learned);
            dialer.start(MIN_LIFETIME - (System.nanoTime() - old.born));
        }
    }

    /** A link that was silent needs no successor once it speaks again. */
    void heardFrom(Link link) {
        if (link == current && !link.draining) {
            stopDialing();
        }
    }

    void attemptFailed(Refusal failure) {
        if (failure.isMistake()) {
            giveUpIfMistaken();
        }
        if (first != null && dialer.allRefused()) {
            first.fail(explain());
        }
    }

    void found(Handshake handshake) {
        stopDialing();
        Link old = current;
        if (old != null && !old.draining && old.hasSpoken()) {
            handshake.close();
            return;
        }
        Link link = new Link(session, handshake);
        current = link;
        down = null;
        hasConnected = true;
        links.add(link);
        link.start();
        session.execute(() -> LOG.info("Connected to {}", link.address));
        if (first != null) {
            first.succeed(null);
            first = null;
        }
        if (old != null && !old.draining) {
            old.fail(Link.SILENT);
        }
        session.resume();
        List.copyOf(session.consumers).forEach(SluiceConsumer::subscribe);
    }

    /** Notes a link's end. Its silence counts towards the time after which calls give up. */
    void lost(Link link, long silentNanos) {
        links.remove(link);
        if (link != current) {
            return;
        }
        if (down == Refusal.CLOSED) {
            current = null;
            return;
        }
        session.execute(() -> LOG.info("Looking for a node, as {}", link.failure.message()));
        seekSuccessor(link);
        current = null;
        giveUpIn(Durations.nanos(session.settings.giveUpAfter()) - silentNanos);
        giveUpIfMistaken();
        // Calls still wait, as it may be only the user's rights that changed. But a node is slow to refuse a login,
        // and those that time out meanwhile have met no outage.
        if (link.failure.is(ErrorCodes.UNAUTHENTICATED)) {
            dialer.presume(link.address, link.failure);
        }
    }

    void close() {
        down = Refusal.CLOSED;
        stopDialing();
        List.copyOf(links).forEach(link -> link.fail(Refusal.CLOSED));
        session.resume();
    }

    private void giveUpIn(long nanos) {
        Dialer outage = dialer;
        deadline = session.schedule(nanos, () -> {
            if (dialer != outage) {
                return;
            }
            if (down == null) {
                giveUp(outage.explain());
            }
            if (first != null) {
                first.fail(down);
            }
        });
    }

    /** Waiting would not mend a mistake, and would pass for an outage. */
    private void giveUpIfMistaken() {
        Refusal cause = dialer.explain();
        if (current == null && cause.isMistake() && (down == null || !down.isMistake() || !down.is(cause.code()))) {
            giveUp(cause);
        }
    }

    private void giveUp(Refusal cause) {
        down = cause;
        if (first == null || first.isAnswered()) {
            session.report(cause);
        }
        session.resume();
    }

    private void stopDialing() {
        if (dialer != null) {
            dialer.cancel();
            dialer = null;
            deadline.cancel(false);
        }
    }
}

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
    private Future<?> giveUp;
    /** Why calls fail at once: the client is closed, or has given up waiting. */
    private Refusal down;
    /** Set while a caller waits for the first link. */
    private Pending<Void> first;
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

    /** Why there is no route. */
    Refusal explain() {
        return dialer == null ? Refusal.CLOSED : dialer.explain();
    }

    void learn(Link from, String clusterId, List<String> addresses) {
        if (from == current && session.settings.discover()) {
            cluster = clusterId;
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

    void attemptFailed() {
        if (first != null && dialer.allRefused()) {
            first.fail(dialer.explain());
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
        if (down != Refusal.CLOSED) {
            session.execute(() -> LOG.info("Looking for a node, as {}", link.failure.message()));
            seekSuccessor(link);
            giveUpIn(Durations.nanos(session.settings.giveUpAfter()) - silentNanos);
        }
        current = null;
    }

    void close() {
        down = Refusal.CLOSED;
        stopDialing();
        List.copyOf(links).forEach(link -> link.fail(Refusal.CLOSED));
        session.resume();
    }

    private void giveUpIn(long nanos) {
        Dialer outage = dialer;
        giveUp = session.schedule(nanos, () -> {
            if (dialer != outage) {
                return;
            }
            down = outage.explain();
            if (first != null && !first.isAnswered()) {
                first.fail(down);
            } else {
                session.report(down);
            }
            session.resume();
        });
    }

    private void stopDialing() {
        if (dialer != null) {
            dialer.cancel();
            dialer = null;
            giveUp.cancel(false);
        }
    }
}

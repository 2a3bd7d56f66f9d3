package io.github.sluicemq;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.time.Duration;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;

/** Sends one stream of publishes in order and within its window, over any link. Guarded by the session's lock. */
final class Producer {
    /** The unanswered cost, of all producers, beyond which they share a link equally. */
    private static final long CROWDED_BYTES = 4 << 20;
    /**
     * One that is shed again and again slows down until it resends about so many bytes a second. Otherwise large
     * messages going round in circles would crowd out the acks that make room for them.
     */
    private static final long RESEND_RATE = 256 << 10;
    private static final long MAX_RESEND_PAUSE = Duration.ofSeconds(2).toNanos();

    final String name;
    /** Null if it is for transactions. */
    final Destination destination;
    /** Whether it has been split off for blocked keys, and whether for more than one. */
    boolean side;
    boolean shared;
    long lastUsed = System.nanoTime();
    /** The first of all that is unanswered, and the cost of those. */
    Outgoing head;
    long bytes;
    Link link;

    private final Session session;
    private Outgoing tail;
    private Outgoing unsent;
    private long seq;
    private long window;
    private long inFlight;

    /** Says to start again from the head, once nothing is in flight and the pause is over. */
    private boolean rewind;
    /** The keys to split off then. */
    private final Set<String> blockedKeys = new HashSet<>();
    private boolean paused;
    private long backoff;
    private final Losses losses = new Losses();
    /** What the stream waits for, and the publish that the node holds. */
    private Refusal cause;
    private Outgoing blocker;

    Producer(Session session, String name, Destination destination) {
        this.session = session;
        this.name = name;
        this.destination = destination;
    }

    void append(Outgoing outgoing) {
        outgoing.producer = this;
        outgoing.seq = ++seq;
        outgoing.previous = tail;
        if (tail == null) {
            head = outgoing;
            session.producers.busy(this);
        } else {
            tail.next = outgoing;
        }
        tail = outgoing;
        unsent = unsent == null ? outgoing : unsent;
        weigh(outgoing.cost);
    }

    void remove(Outgoing outgoing) {
        unsent = unsent == outgoing ? outgoing.next : unsent;
        if (outgoing.previous == null) {
            head = outgoing.next;
        } else {
            outgoing.previous.next = outgoing.next;
        }
        if (outgoing.next == null) {
            tail = outgoing.previous;
        } else {
            outgoing.next.previous = outgoing.previous;
        }
        outgoing.previous = null;
        outgoing.next = null;
        weigh(-outgoing.cost);
        if (head == null) {
            cause = null;
            blockedKeys.clear();
            losses.reset();
            session.producers.idle(this);
        }
    }

    List<Outgoing> unanswered() {
        return Stream.iterate(head, Objects::nonNull, outgoing -> outgoing.next).toList();
    }

    /** Sends what may be sent. It changes links only with nothing in flight, so no publish can overtake another. */
    void pump() {
        if (head == null || paused) {
            return;
        }
        Link bound = head.boundTo();
        Link route = bound != null && bound.failure == null ? bound : session.connector.route();
        if (route == null || inFlight > 0 && (route != link || rewind)) {
            return;
        }
        if (route != link) {
            link = route;
            window = route.welcome.window();
        }
        Collection<Producer> moved = rewind ? startOver() : List.of();
        while (unsent != null) {
            Outgoing outgoing = unsent;
            Refusal oversize = outgoing.resent ? null : outgoing.oversize(link.welcome);
            if (oversize != null) {
                outgoing.abort(oversize);
                continue;
            }
            if (inFlight > 0 && inFlight + outgoing.cost > allowance() || !link.hasRoom()) {
                break;
            }
            unsent = outgoing.next;
            inFlight += outgoing.cost;
            link.inFlight += outgoing.cost;
            lastUsed = System.nanoTime();
            outgoing.sendOn(link, lastUsed);
        }
        moved.forEach(Producer::pump);
    }

    /** Every publish up to this number has its answer, or wants none. */
    long seen() {
        return head.seq - 1;
    }

    /** Whether the node is to turn back a publish that is blocked for its key. */
    boolean isMixed() {
        return !side && session.producers.sides.hasRoom();
    }

    boolean isBlocked() {
        return blocker != null;
    }

    void landed(Outgoing outgoing) {
        inFlight -= outgoing.cost;
        link.inFlight -= outgoing.cost;
        if (blocker == outgoing) {
            blocker = null;
            cause = null;
        }
    }

    void heard(Reply reply) {
        losses.reset();
        window = reply.window() > 0 ? reply.window() : window;
        backoff = reply.refusal() == null ? 0 : backoff;
    }

    /** Arranges to resend what was in flight, and returns whether that has been tried for too long. */
    boolean lostLink() {
        rewind = true;
        return losses.exhaustedBy(link);
    }

    /** Arranges to resend what the node had no room for. It refuses all later ones until then, so the order holds. */
    void shed(Outgoing outgoing, Refusal refusal) {
        if (rewind) {
            return;
        }
        rewind = true;
        paused = true;
        long atResendRate = SECONDS.toNanos(outgoing.cost) / RESEND_RATE;
        backoff = Math.max(refusal.pauseNanos(), Math.min(2 * backoff, Math.min(atResendRate, MAX_RESEND_PAUSE)));
        session.schedule(backoff, () -> {
            paused = false;
            pump();
        });
        if (blocker == null && refusal.is(ErrorCodes.OVERLOADED)) {
            block(null, refusal);
        }
    }

    /** Notes a reply with {@code split}. The node turns back all later publishes too, until they are sent again. */
    void turnedBack(Outgoing outgoing, Reply reply) {
        rewind = true;
        if (destination != null) {
            session.producers.sides.learnKeyHeader(destination, reply.keyHeader());
            if (reply.refusal().is(ErrorCodes.QUOTA_EXCEEDED)) {
                blockedKeys.add(keyOf(outgoing));
            }
        }
    }

    void block(Outgoing held, Refusal why) {
        losses.reset();
        blocker = held;
        cause = why;
        session.reportBlocked(head.destination(), why);
    }

    /** What a publish waits for, in words that name no other's key. Null if that is not known. */
    Refusal causeFor(Outgoing outgoing) {
        if (cause == null && !outgoing.isInFlight() && session.connector.route() == null) {
            return session.connector.explain();
        }
        if (blocker == null || !cause.is(ErrorCodes.QUOTA_EXCEEDED) || keyOf(blocker).equals(keyOf(outgoing))) {
            return cause;
        }
        return cause.reworded(cause.code(),
                "quota \"" + cause.limit() + "\" holds back an earlier publish to \"" + outgoing.destination() + "\"");
    }

    /** Ends all that waits for a link. */
    void failAll(Refusal why) {
        unanswered().stream().filter(outgoing -> !outgoing.isInFlight()).forEach(outgoing -> outgoing.abort(why));
    }

    /** Returns the producers that have taken over some of its publishes. */
    private Collection<Producer> startOver() {
        rewind = false;
        unsent = head;
        cause = null;
        if (blockedKeys.isEmpty()) {
            return List.of();
        }
        Set<String> keys = Set.copyOf(blockedKeys);
        blockedKeys.clear();
        return session.producers.sides.split(this, keys);
    }

    /** The window, or less: windows together may hold more than a connection or its node can. */
    private long allowance() {
        if (link.isCrowded()) {
            return 0;
        }
        return link.inFlight < CROWDED_BYTES ? window : Math.min(window, CROWDED_BYTES / session.producers.busyCount());
    }

    private String keyOf(Outgoing outgoing) {
        return session.producers.sides.keyOf(destination, outgoing);
    }

    private void weigh(long cost) {
        bytes += cost;
        if (side) {
            session.producers.sides.bytes += cost;
        }
    }
}

package io.github.sluicemq;

import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.UUID;

/** The calls that wait for a link, or for room on it, in their order. Guarded by the session's lock. */
final class Calls {
    /** Names this client to the quotas, which remember a fixed span of its acquires. So those count with no gaps. */
    final String caller = UUID.randomUUID().toString();
    long acquires;
    /** When the cluster last answered a request of any kind. */
    long answeredAt = System.nanoTime();

    private static final int MAX_WAITING = 1 << 16;
    private static final Refusal TOO_MANY = Refusal.ownLoad(MAX_WAITING + " calls wait to be sent");
    private static final Refusal NO_ROOM =
            Refusal.ownLoad("the connection has as many unanswered requests as the node takes");

    private final Session session;
    private final Set<Call<?>> waiting = new LinkedHashSet<>();
    private final Set<Call<?>> paused = new HashSet<>();

    Calls(Session session) {
        this.session = session;
    }

    void place(Call<?> call) {
        Link link = session.connector.route();
        if (session.connector.down() != null) {
            call.failUnsent(session.connector.down());
        } else if (link != null && link.hasRoom() && waiting.isEmpty()) {
            call.sendOn(link);
        } else if (waiting.size() >= MAX_WAITING) {
            call.failUnsent(TOO_MANY);
        } else {
            call.queuedAt = System.nanoTime();
            waiting.add(call);
        }
    }

    /** Keeps a call that will be placed again, so that it fails with the others if the client is closed first. */
    void pause(Call<?> call) {
        paused.add(call);
    }

    void remove(Call<?> call) {
        waiting.remove(call);
        paused.remove(call);
    }

    /** Why calls wait. A full connection is the client's own doing only while its node answers pings. */
    Refusal explain() {
        Link link = session.connector.route();
        if (link == null) {
            return session.connector.explain();
        }
        return link.isSuspect() ? Refusal.of(ErrorCodes.UNAVAILABLE, link.address + " does not answer") : NO_ROOM;
    }

    /** Bounds the wait for room as that for a link is, since others may keep their places for a day. */
    void expire() {
        long earliest = System.nanoTime() - Durations.nanos(session.settings.giveUpAfter());
        while (!waiting.isEmpty() && first().queuedAt - earliest < 0) {
            Call<?> call = first();
            waiting.remove(call);
            call.failUnsent(explain());
        }
    }

    void resume() {
        Link link = session.connector.route();
        Refusal down = session.connector.down();
        if (down != null) {
            waiting.addAll(paused);
            paused.clear();
        }
        while (!waiting.isEmpty() && (down != null || link != null && link.hasRoom())) {
            Call<?> call = first();
            waiting.remove(call);
            if (down != null) {
                call.failUnsent(down);
            } else {
                call.sendOn(link);
            }
        }
    }

    private Call<?> first() {
        return waiting.iterator().next();
    }
}

package io.github.sluicemq;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;

/**
 * A client's producers. There is one for each destination and one for each transaction under way, because a blocked
 * publish holds up all later ones of its producer. Guarded by the session's lock.
 */
final class Producers {
    /** A client with more than so many forgets those that it has not used for a while. */
    static final int KEPT = 1024;
    private static final long IDLE = Duration.ofMinutes(1).toNanos();

    final Sides sides = new Sides(this);

    private final Session session;
    /** Unique in the cluster. */
    private final String prefix = UUID.randomUUID().toString().replace("-", "").substring(12) + ".";
    private final Map<Destination, Producer> byDestination = new HashMap<>();
    private final Deque<Producer> forTransactions = new ArrayDeque<>();
    /** Those with anything unanswered. */
    private final Set<Producer> busy = new LinkedHashSet<>();
    private int sweepAt = KEPT;

    Producers(Session session) {
        this.session = session;
    }

    Producer forMessage(Destination destination, Outgoing publish) {
        Producer producer = sides.find(destination, publish);
        producer = producer == null ? byDestination.get(destination) : producer;
        return producer == null ? replace(destination) : producer;
    }

    Producer forTransaction() {
        return forTransactions.isEmpty() ? create(null) : forTransactions.pop();
    }

    /** Gives a destination a new producer for the keys that are not blocked. */
    Producer replace(Destination destination) {
        if (byDestination.size() >= sweepAt) {
            long now = System.nanoTime();
            byDestination.values().removeIf(producer -> producer.head == null && now - producer.lastUsed > IDLE);
            sweepAt = Math.max(KEPT, 2 * byDestination.size());
        }
        Producer producer = create(destination);
        byDestination.put(destination, producer);
        return producer;
    }

    Producer create(Destination destination) {
        return new Producer(session, prefix + Long.toString(session.nextSerial(), Character.MAX_RADIX), destination);
    }

    void busy(Producer producer) {
        busy.add(producer);
    }

    void idle(Producer producer) {
        busy.remove(producer);
        if (producer.destination == null && forTransactions.size() < KEPT) {
            forTransactions.push(producer);
        }
    }

    int busyCount() {
        return busy.size();
    }

    Set<String> blockedDestinations() {
        return Set.copyOf(busy.stream().filter(Producer::isBlocked).map(held -> held.head.destination()).toList());
    }

    void resume() {
        Refusal down = session.connector.down();
        for (Producer producer : List.copyOf(busy)) {
            if (down == null) {
                producer.pump();
            } else {
                producer.failAll(down);
            }
        }
    }
}

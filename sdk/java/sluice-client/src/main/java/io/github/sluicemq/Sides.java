package io.github.sluicemq;

import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The keys that a quota has blocked, each with a producer of its own, so that their destination's other keys go on. A
 * key changes producers only with none of its publishes in flight, so its order holds. Guarded by the session's lock.
 */
final class Sides {
    // Beyond either bound a blocked key holds up its destination's others. A node takes twice as many producers.
    private static final int MAX_KEYS = 8192;
    private static final long MAX_BYTES = 64 << 20;
    /** How long a key stays split off after its last publish, since it is likely to be blocked again. */
    private static final long IDLE = Duration.ofSeconds(10).toNanos();
    private static final long PRUNE_EVERY = Duration.ofSeconds(1).toNanos();

    private record Lane(Destination destination, String key) {
    }

    /** The cost of all that the sides hold. */
    long bytes;

    private final Producers producers;
    private final Map<Lane, Producer> byLane = new HashMap<>();
    private final Map<Destination, String> keyHeaders = new HashMap<>();
    private long lastPruned = System.nanoTime();

    Sides(Producers producers) {
        this.producers = producers;
    }

    boolean hasRoom() {
        return byLane.size() < MAX_KEYS && bytes < MAX_BYTES;
    }

    void learnKeyHeader(Destination destination, String header) {
        if (byLane.isEmpty() && keyHeaders.size() > Producers.KEPT) {
            keyHeaders.clear();
        }
        keyHeaders.put(destination, header);
    }

    String keyOf(Destination destination, Outgoing publish) {
        return publish.key(keyHeaders.getOrDefault(destination, ""));
    }

    /** Null for a publish whose key is with its destination's others. */
    Producer find(Destination destination, Outgoing publish) {
        if (byLane.isEmpty()) {
            return null;
        }
        long now = System.nanoTime();
        if (now - lastPruned > PRUNE_EVERY) {
            lastPruned = now;
            byLane.values().removeIf(side -> isSpent(side, now));
        }
        return byLane.computeIfPresent(laneOf(destination, publish), (lane, side) -> isSpent(side, now) ? null : side);
    }

    /**
     * Gives each blocked key a producer, and returns those that publishes have moved to. One that may be stored already
     * must keep its producer and its number. If there are any, their keys stay, and all others leave.
     */
    Collection<Producer> split(Producer from, Set<String> blockedKeys) {
        Destination destination = from.destination;
        List<Outgoing> unanswered = from.unanswered();
        Producer home = from;
        for (Outgoing publish : unanswered) {
            if (publish.resent) {
                if (!from.side) {
                    from.side = true;
                    from.shared = true;
                    bytes += from.bytes;
                    home = producers.replace(destination);
                }
                byLane.put(laneOf(destination, publish), from);
            }
        }
        Set<Producer> moved = new LinkedHashSet<>();
        for (Outgoing publish : unanswered) {
            Lane lane = laneOf(destination, publish);
            if (blockedKeys.contains(lane.key()) && !byLane.containsKey(lane) && byLane.size() < MAX_KEYS) {
                Producer side = producers.create(destination);
                side.side = true;
                byLane.put(lane, side);
            }
            Producer target = byLane.getOrDefault(lane, home);
            if (target != from) {
                from.remove(publish);
                target.append(publish);
                moved.add(target);
            }
        }
        return moved;
    }

    private Lane laneOf(Destination destination, Outgoing publish) {
        return new Lane(destination, keyOf(destination, publish));
    }

    /** Whether a side has nothing more to keep in order, and is not worth keeping. */
    private boolean isSpent(Producer side, long now) {
        return side.head == null && (side.shared || now - side.lastUsed > IDLE || byLane.size() >= MAX_KEYS);
    }
}

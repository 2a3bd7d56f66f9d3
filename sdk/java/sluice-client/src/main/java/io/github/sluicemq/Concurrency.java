package io.github.sluicemq;

/**
 * Counts a consumer's handlers and decides how many may run. A node sends a consumer only about what it can start, so
 * a backlog shows here as every place being taken.
 */
final class Concurrency {
    private final int least;
    private final int most;
    private int size;
    private int busy;
    /** The most that were busy since the last tick. */
    private int peak;

    Concurrency(int least, int most) {
        this.least = least;
        this.most = most;
        size = least;
    }

    int busy() {
        return busy;
    }

    int idle() {
        return size - busy;
    }

    void enter() {
        peak = Math.max(peak, ++busy);
        if (busy == size) {
            size += Math.min(size, most - size);
        }
    }

    void leave() {
        busy--;
    }

    /** Halves the places if they would then still be half empty. */
    void tick() {
        if (peak <= size / 4) {
            size = Math.max(size / 2, least);
        }
        peak = busy;
    }
}

package io.github.sluicemq;

/**
 * Counts the connections that ended without answering. A node that accepts each one and then hangs up, or answers
 * nonsense, must not keep a request going round for ever.
 */
final class Losses {
    private static final int TOLERATED = 2;

    private int count;
    private long since;
    private Link last;

    /** Notes one more, and returns whether to give up. */
    boolean exhaustedBy(Link link) {
        if (link != last) {
            last = link;
            since = count++ == 0 ? System.nanoTime() : since;
        }
        return count > TOLERATED && System.nanoTime() - since >= Durations.nanos(link.session.settings.giveUpAfter());
    }

    void reset() {
        count = 0;
        last = null;
    }
}

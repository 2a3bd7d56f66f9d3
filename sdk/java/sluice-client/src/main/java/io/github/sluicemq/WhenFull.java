package io.github.sluicemq;

/** What a publish does when a limit or a quota has no room. */
public enum WhenFull {
    /** What the queue's policy says. */
    BY_POLICY(""),
    /** It waits for room. */
    BLOCK("block"),
    /** It is refused at once. */
    FAIL("fail");

    final String wireName;

    WhenFull(String wireName) {
        this.wireName = wireName;
    }
}

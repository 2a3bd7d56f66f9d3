package io.github.sluicemq;

/** A frame that awaits a reply. It gets exactly one of {@link #replied} and {@link #lost}, under the session's lock. */
interface Request {
    void write(FrameWriter out, long id);

    void replied(Reply reply);

    void lost(Refusal cause);

    /** The node says what the request waits for. */
    default void blocked(Refusal cause) {
    }

    /** Whether it may wait for room for any length of time, and could as well do so on another node. */
    default boolean isParked() {
        return false;
    }
}

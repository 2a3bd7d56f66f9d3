package io.github.sluicemq.spring.messaging;

/** Names for {@code @Header}, of what a message has beside its own headers. */
public final class SluiceHeaders {
    /** The message's key; empty if it has none. */
    public static final String KEY = "sluice_key";
    /** The message's id, which stays the same through every retry. */
    public static final String MESSAGE_ID = "sluice_messageId";
    /** 1 plus the failed attempts so far. */
    public static final String ATTEMPT = "sluice_attempt";

    private SluiceHeaders() {
    }
}

package io.github.sluicemq;

/** Processes messages. With a concurrency above 1 it is called on several threads at once. */
@FunctionalInterface
public interface MessageHandler {
    /**
     * Returning acks the message. Throwing spends an attempt, and the message is retried after the queue's backoff; a
     * {@link SnoozeException} or a {@link HopelessException}, also as a cause, chooses otherwise. Neither counts once
     * the delivery has been settled by hand. Its lease is renewed for as long as this runs.
     */
    void handle(Delivery delivery) throws Exception;
}

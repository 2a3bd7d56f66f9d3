package io.github.sluicemq;

import java.util.function.BiConsumer;

/**
 * Makes spans with a tracing library. Without one the client still carries the {@link TraceContext} from a handler's
 * message to what the handler publishes.
 */
public interface Tracing {
    /**
     * Starts the span of a publish, on the publishing thread, and gives {@code headers} what the message is to carry.
     * Those are dropped if the message has its own {@code traceparent}. The span may end on another thread.
     */
    Span startPublish(Message message, BiConsumer<String, String> headers);

    /**
     * Starts the span of a handler, and makes it current. It ends on the same thread.
     *
     * @param source the queue, topic or pattern that the consumer reads
     */
    Span startProcess(String source, Delivery delivery);

    /** A publish or a handler that is under way. */
    @FunctionalInterface
    interface Span {
        /** Called once. The failure is null after a success. */
        void end(Throwable failure);

        /** Called in its place if a handler snoozed or released its message, which by default is a success. */
        default void endSnoozed() {
            end(null);
        }
    }
}

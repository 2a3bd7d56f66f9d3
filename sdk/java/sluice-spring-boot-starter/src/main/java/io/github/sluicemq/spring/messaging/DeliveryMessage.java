package io.github.sluicemq.spring.messaging;

import io.github.sluicemq.Delivery;
import java.util.Map;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageHeaders;

/** A delivery as Spring's converters and argument resolvers read it. Every header's value is a string. */
record DeliveryMessage(Delivery delivery, MessageHeaders headers) implements Message<byte[]> {
    DeliveryMessage(Delivery delivery) {
        this(delivery, new DeliveryHeaders(delivery));
    }

    @Override
    public byte[] getPayload() {
        return delivery.body();
    }

    @Override
    public MessageHeaders getHeaders() {
        return headers;
    }

    /** Spring's exceptions quote this, so it leaves out the headers, which may hold secrets. */
    @Override
    public String toString() {
        return delivery.toString();
    }

    /** Spring's own would replace a publisher's {@code id} and {@code timestamp} with values that it makes up. */
    private static final class DeliveryHeaders extends MessageHeaders {
        private static final long serialVersionUID = 1;
        private static final long NO_TIMESTAMP = -1;

        DeliveryHeaders(Delivery delivery) {
            super(null, ID_VALUE_NONE, NO_TIMESTAMP);
            getRawHeaders().putAll(delivery.headers());
            getRawHeaders().putAll(Map.of(
                    SluiceHeaders.KEY, delivery.key(),
                    SluiceHeaders.MESSAGE_ID, Long.toUnsignedString(delivery.id()),
                    SluiceHeaders.ATTEMPT, Integer.toString(delivery.attempt())));
        }
    }
}

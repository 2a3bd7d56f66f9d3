package io.github.sluicemq;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * A message to publish. It is immutable, and may be published many times.
 *
 * <pre>{@code Message.toQueue("emails").key("ann").delay(Duration.ofMinutes(1)).body("hello").build()}</pre>
 */
public final class Message {
    static final int DEFAULT_PRIORITY = 4;
    /** What a message costs in its producer's window, beside its bytes. */
    static final int OVERHEAD = 256;

    private final Destination destination;
    private final byte[] body;
    private final String key;
    private final Map<String, String> headers;
    private final int priority;
    private final Duration delay;
    private final Instant deliverAt;
    private final Duration ttl;
    private final String dedupId;
    private final boolean nonPersistent;
    private final WhenFull whenFull;
    private final Duration fullTimeout;

    private Message(Builder builder) {
        destination = builder.destination;
        body = builder.body;
        key = builder.key;
        headers = builder.headers == null ? Map.of()
                : Collections.unmodifiableMap(new LinkedHashMap<>(builder.headers));
        priority = builder.priority;
        delay = builder.delay;
        deliverAt = builder.deliverAt;
        ttl = builder.ttl;
        dedupId = builder.dedupId;
        nonPersistent = builder.nonPersistent;
        whenFull = builder.whenFull;
        fullTimeout = builder.fullTimeout;
    }

    /** Starts a message for a queue, which exists from its first use. */
    public static Builder toQueue(String queue) {
        return new Builder(new Destination(requireNonNull(queue, "queue"), false));
    }

    /** Starts a message for every subscription of a topic. */
    public static Builder toTopic(String topic) {
        return new Builder(new Destination(requireNonNull(topic, "topic"), true));
    }

    /** The name of the queue or the topic. */
    public String destination() {
        return destination.name();
    }

    /** Whether the destination is a topic. */
    public boolean isTopic() {
        return destination.topic();
    }

    /** A copy of the body. */
    public byte[] body() {
        return body.clone();
    }

    /** The length of the body. */
    public int size() {
        return body.length;
    }

    /** The key; empty if it has none. */
    public String key() {
        return key;
    }

    /** The headers, which cannot be changed. */
    public Map<String, String> headers() {
        return headers;
    }

    /** Starts another message from this one. */
    public Builder toBuilder() {
        Builder copy = new Builder(destination).headers(headers);
        copy.body = body;
        copy.key = key;
        copy.priority = priority;
        copy.delay = delay;
        copy.deliverAt = deliverAt;
        copy.ttl = ttl;
        copy.dedupId = dedupId;
        copy.nonPersistent = nonPersistent;
        copy.whenFull = whenFull;
        copy.fullTimeout = fullTimeout;
        return copy;
    }

    @Override
    public String toString() {
        return "message of " + body.length + " bytes for " + destination.name();
    }

    Message withHeaders(Map<String, String> replacement) {
        Builder copy = toBuilder();
        copy.headers = replacement;
        return copy.build();
    }

    Destination target() {
        return destination;
    }

    boolean isNonPersistent() {
        return nonPersistent;
    }

    WhenFull whenFull() {
        return whenFull;
    }

    Duration fullTimeout() {
        return fullTimeout;
    }

    long cost() {
        long cost = OVERHEAD + (long) body.length + utf8Length(key);
        for (Map.Entry<String, String> header : headers.entrySet()) {
            cost += utf8Length(header.getKey()) + utf8Length(header.getValue());
        }
        return cost;
    }

    private static int utf8Length(String text) {
        return text.isEmpty() ? 0 : text.getBytes(UTF_8).length;
    }

    /** Refuses what could never be delivered, and what would make a node end the connection. Otherwise null. */
    Refusal check() {
        if (headers.size() > Frame.MAX_ENTRIES) {
            return Refusal.of(ErrorCodes.TOO_LARGE,
                    "the message has " + headers.size() + " headers; use at most " + Frame.MAX_ENTRIES);
        }
        if (deliverAt != null && !ttl.isZero() && ttl.compareTo(untilDue()) <= 0) {
            return Refusal.of(ErrorCodes.BAD_REQUEST, "the message would expire before it is due at " + deliverAt
                    + ", as its ttl of " + ttl + " counts from the publish; give a longer ttl, or none");
        }
        return null;
    }

    private Duration untilDue() {
        Instant now = Instant.now();
        return deliverAt.isAfter(now) ? Duration.between(now, deliverAt) : Duration.ZERO;
    }

    /** Each send works out the delay afresh, so that a resend does not put the time off. */
    void write(FrameWriter out) {
        Duration wait = deliverAt == null ? delay : untilDue();
        out.text("to", destination.name()).flag("topic", destination.topic()).text("key", key)
                .headers("headers", headers).bytes("body", body).flag("non_persistent", nonPersistent)
                .numberUnless("priority", priority, DEFAULT_PRIORITY).number("delay_ms", Durations.millis(wait))
                .number("ttl_ms", Durations.millis(ttl)).text("dedup_id", dedupId);
        if (deliverAt != null && !wait.isZero()) {
            out.number("at_ms", Durations.millis(Duration.ofNanos(deliverAt.getNano()))
                    + deliverAt.getEpochSecond() * 1000);
        }
    }

    /** Gathers the fields of a message. Only the destination is needed. */
    public static final class Builder {
        private static final byte[] EMPTY = {};

        private final Destination destination;
        private byte[] body = EMPTY;
        private String key = "";
        private Map<String, String> headers;
        private int priority = DEFAULT_PRIORITY;
        private Duration delay = Duration.ZERO;
        private Instant deliverAt;
        private Duration ttl = Duration.ZERO;
        private String dedupId = "";
        private boolean nonPersistent;
        private WhenFull whenFull = WhenFull.BY_POLICY;
        private Duration fullTimeout = Duration.ZERO;

        private Builder(Destination destination) {
            this.destination = destination;
        }

        /** Sets the body to a copy of the bytes. */
        public Builder body(byte[] bytes) {
            body = bytes.clone();
            return this;
        }

        /** Sets the body to the text, as UTF-8. */
        public Builder body(String text) {
            body = text.getBytes(UTF_8);
            return this;
        }

        /** Puts the message in a lane. Lanes take turns, and quotas and breakers can be per key. */
        public Builder key(String key) {
            this.key = requireNonNull(key, "key");
            return this;
        }

        /** Sets a named value. */
        public Builder header(String name, String value) {
            if (headers == null) {
                headers = new LinkedHashMap<>();
            }
            headers.put(requireNonNull(name, "a header's name"), requireNonNull(value, "a header's value"));
            return this;
        }

        /** Sets several headers, and keeps the others. */
        public Builder headers(Map<String, String> added) {
            added.forEach(this::header);
            return this;
        }

        /** From 0 to 9, highest first; 4 by default. */
        public Builder priority(int priority) {
            if (priority < 0 || priority > 9) {
                throw new IllegalArgumentException("the priority is " + priority + "; use 0 to 9");
            }
            this.priority = priority;
            return this;
        }

        /** Holds the message back for so long. */
        public Builder delay(Duration delay) {
            this.delay = Durations.notNegative(delay, "delay");
            return this;
        }

        /** Holds the message back until then. A time that has passed holds nothing back. */
        public Builder deliverAt(Instant time) {
            if (time.isAfter(Instant.now().plus(Durations.FOREVER))) {
                throw new IllegalArgumentException(time + " is over 100 years away; give an earlier time");
            }
            deliverAt = time;
            return this;
        }

        /** Expires the message if it has not been delivered so long after its publish. */
        public Builder ttl(Duration ttl) {
            this.ttl = Durations.positive(ttl, "ttl");
            return this;
        }

        /** Stores the message only if the queue has not seen this id within its dedup window. */
        public Builder dedupId(String id) {
            dedupId = requireNonNull(id, "id");
            return this;
        }

        /**
         * Charges the message to the temp limit, drops it where another would be dead-lettered, and lets
         * {@link SluiceClient#publish(Message)} return without waiting for the confirmation.
         */
        public Builder nonPersistent() {
            nonPersistent = true;
            return this;
        }

        /** Overrides what the queue's policy says to do when there is no room. */
        public Builder whenFull(WhenFull choice) {
            whenFull = requireNonNull(choice, "choice");
            return this;
        }

        /** Ends a wait for room with a refusal after so long. */
        public Builder fullTimeout(Duration timeout) {
            fullTimeout = Durations.positive(timeout, "full timeout");
            return this;
        }

        /** Makes the message. */
        public Message build() {
            if (deliverAt != null && !delay.isZero()) {
                throw new IllegalArgumentException("the message has both a time and a delay; give one of them");
            }
            return new Message(this);
        }
    }
}

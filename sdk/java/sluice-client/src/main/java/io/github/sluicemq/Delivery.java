package io.github.sluicemq;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * A message as a consumer gets it. It may be kept, and settled once, from any thread. The methods that settle do not
 * wait: their future completes when the cluster has confirmed, and if it fails the message may come again.
 */
public final class Delivery {
    final long consumerId;
    final long tag;
    Subscription subscription;
    /** Set under the session's lock. */
    volatile Verdict verdict;

    private final long id;
    private final String destination;
    private final boolean topic;
    private final String key;
    private final Map<String, String> headers;
    private final byte[] body;
    private final boolean nonPersistent;
    private final int priority;
    private final long publishedMillis;
    private final long expiresMillis;
    private final int attempt;
    private final boolean redelivered;
    private final String origin;
    private final String reason;
    private final int failures;

    Delivery(Frame frame) throws IOException {
        consumerId = frame.id("consumer");
        tag = frame.id("tag");
        id = frame.id("message_id");
        destination = frame.text("to");
        topic = frame.flag("topic");
        key = frame.text("key");
        headers = frame.headers("headers");
        body = frame.bytes("body");
        nonPersistent = frame.flag("non_persistent");
        priority = frame.count("priority", Message.DEFAULT_PRIORITY);
        publishedMillis = frame.number("published_ms");
        expiresMillis = frame.number("expires_ms");
        attempt = frame.count("attempt", 1);
        redelivered = frame.flag("redelivered");
        origin = frame.text("origin");
        reason = frame.text("reason");
        failures = frame.count("failures", 0);
    }

    /** The message's id, which stays the same through redelivery, retry queues and dead-lettering. */
    public long id() {
        return id;
    }

    /** The queue or the topic that it was published to. */
    public String destination() {
        return destination;
    }

    /** Whether the destination is a topic. */
    public boolean isTopic() {
        return topic;
    }

    /** The key; empty if it has none. Here and in headers, U+FFFD stands for bytes that are not UTF-8. */
    public String key() {
        return key;
    }

    /** The headers, which cannot be changed. */
    public Map<String, String> headers() {
        return headers;
    }

    /** The body itself, not a copy. */
    public byte[] body() {
        return body;
    }

    /** The body as UTF-8. */
    public String text() {
        return new String(body, UTF_8);
    }

    /** Whether it was published as non-persistent. */
    public boolean isNonPersistent() {
        return nonPersistent;
    }

    /** From 0 to 9, highest first. */
    public int priority() {
        return priority;
    }

    /** When the cluster stored it. */
    public Instant publishedAt() {
        return Instant.ofEpochMilli(publishedMillis);
    }

    /** When it expires, if it has a ttl. */
    public Optional<Instant> expiresAt() {
        return expiresMillis == 0 ? Optional.empty() : Optional.of(Instant.ofEpochMilli(expiresMillis));
    }

    /** 1 plus the failed attempts so far. */
    public int attempt() {
        return attempt;
    }

    /** Whether an earlier consumer may have started it. */
    public boolean isRedelivered() {
        return redelivered;
    }

    /** In a retry or dead-letter queue, the queue that it came from. Otherwise empty. */
    public String origin() {
        return origin;
    }

    /** In a retry or dead-letter queue, why it is there. Otherwise empty. */
    public String reason() {
        return reason;
    }

    /** In a retry or dead-letter queue, how many attempts had failed. */
    public int failures() {
        return failures;
    }

    /** Whether it has been settled, by one of these methods, a transaction or its handler's end. */
    public boolean isSettled() {
        return verdict != null;
    }

    /** Settles it as done. Once that is confirmed, it never comes again. */
    public CompletableFuture<Void> ack() {
        return settle(Verdict.DONE);
    }

    /** Acks it and every earlier message that its consumer holds on the same connection, running ones too. */
    public CompletableFuture<Void> ackThrough() {
        return subscription.byHand(confirmation -> subscription.ackThrough(this, confirmation));
    }

    /** Settles it as if its handler had thrown the failure. */
    public CompletableFuture<Void> nack(Throwable failure) {
        return settle(Verdict.of(failure));
    }

    /** Returns it to its place at once, with no attempt spent. */
    public CompletableFuture<Void> release() {
        return settle(Verdict.RELEASED);
    }

    /** Brings it back after the delay, with no attempt spent. */
    public CompletableFuture<Void> snooze(Duration delay) {
        return settle(Verdict.postponed(delay, false));
    }

    /** Returns it to its place and pauses its whole key for every consumer, with no attempt spent. */
    public CompletableFuture<Void> snoozeKey(Duration delay) {
        return settle(Verdict.postponed(delay, true));
    }

    /** Dead-letters it now. */
    public CompletableFuture<Void> deadLetter(String why) {
        return nack(new HopelessException(why));
    }

    private CompletableFuture<Void> settle(Verdict chosen) {
        return subscription.byHand(confirmation -> subscription.settle(this, chosen, confirmation));
    }

    @Override
    public String toString() {
        return "message " + id + " of " + destination + ", attempt " + attempt;
    }
}

package io.github.sluicemq.spring.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.Message;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.Transaction;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * Sends and acks that take effect together. It is for one thread. One that outgrows the cluster's limit for a
 * transaction throws {@link SluiceException.TooLarge} there and then, while a database can still roll back.
 */
public final class Batch {
    private static final int MAX_STEPS = 10_000;
    private static final long MAX_BYTES = 16 << 20;
    /** What the cluster charges beside a message's bytes, and as much again for the trace headers to come. */
    private static final int OVERHEAD = 512;

    private final Payloads payloads;
    private final List<Step> steps = new ArrayList<>();
    private long bytes;

    private record Step(Consumer<Transaction> action, long bytes) {
    }

    Batch(Payloads payloads) {
        this.payloads = payloads;
    }

    /** Adds the payload, for a queue. */
    public Batch send(String queue, Object payload) {
        return send(Message.toQueue(queue), payload);
    }

    /** Adds the payload, as the body of the builder's message. */
    public Batch send(Message.Builder message, Object payload) {
        return send(payloads.toMessage(message, payload));
    }

    /** Adds the message. */
    public Batch send(Message message) {
        long headers = message.headers().entrySet().stream()
                .mapToLong(header -> length(header.getKey()) + length(header.getValue())).sum();
        long size = OVERHEAD + headers + length(message.key()) + message.size();
        return add(List.of(new Step(transaction -> transaction.publish(message), size)));
    }

    /** Adds the ack of a listener's message. If that is no longer held at the commit, nothing is sent. */
    public Batch ack(Delivery delivery) {
        return add(List.of(new Step(transaction -> transaction.ack(delivery), 0)));
    }

    void addAll(Batch other) {
        add(other.steps);
    }

    int size() {
        return steps.size();
    }

    /** Drops all but the first so many. */
    void truncate(int size) {
        List<Step> dropped = steps.subList(size, steps.size());
        bytes -= bytesOf(dropped);
        dropped.clear();
    }

    /** Leaves the batch empty, however it ends. */
    void commit(SluiceClient client, Duration timeout) {
        List<Step> all = List.copyOf(steps);
        truncate(0);
        Transaction transaction = client.begin();
        all.forEach(step -> step.action().accept(transaction));
        transaction.commit(timeout);
    }

    private Batch add(List<Step> more) {
        int count = steps.size() + more.size();
        long total = bytes + bytesOf(more);
        if (count > MAX_STEPS || count > 1 && total > MAX_BYTES) {
            throw SluiceException.of(ErrorCodes.TOO_LARGE, "the transaction would have " + count + " sends and acks of "
                    + total + " bytes, and may have " + MAX_STEPS + " of " + MAX_BYTES + "; split it", null);
        }
        steps.addAll(more);
        bytes = total;
        return this;
    }

    private static long bytesOf(List<Step> some) {
        return some.stream().mapToLong(Step::bytes).sum();
    }

    private static long length(String text) {
        return text.getBytes(UTF_8).length;
    }
}

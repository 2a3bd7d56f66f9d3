package io.github.sluicemq.spring.messaging;

import io.github.sluicemq.Message;
import io.github.sluicemq.Receipt;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.springframework.util.ClassUtils;

/**
 * Publishes payloads: a {@code byte[]} as it is, a {@code String} as UTF-8, and anything else as JSON.
 *
 * <pre>{@code
 * template.send("emails", email);
 * template.send(Message.toQueue("emails").key("ann").delay(Duration.ofMinutes(1)), email);
 * }</pre>
 *
 * <p>Within a Spring transaction, messages are held, and published together once that has committed. A rollback drops
 * them. Such a send returns at once, with a receipt whose id is 0. A failure is a {@link SluiceException}.
 */
public final class SluiceTemplate {
    private static final boolean HAS_SPRING_TRANSACTIONS = ClassUtils.isPresent(
            "org.springframework.transaction.TransactionManager", SluiceTemplate.class.getClassLoader());
    private static final Receipt HELD = new Receipt(0, false);

    private final SluiceClient client;
    private final Payloads payloads;
    private final Duration timeout;
    private final boolean joinsTransactions;

    SluiceTemplate(SluiceClient client, Payloads payloads, Duration timeout, boolean joinsTransactions) {
        this.client = client;
        this.payloads = payloads;
        this.timeout = timeout;
        this.joinsTransactions = joinsTransactions;
    }

    /** Sends the payload to a queue, like {@link #send(Message)}. */
    public Receipt send(String queue, Object payload) {
        return send(Message.toQueue(queue), payload);
    }

    /** Sends the payload as the body of the builder's message, like {@link #send(Message)}. */
    public Receipt send(Message.Builder message, Object payload) {
        return send(payloads.toMessage(message, payload));
    }

    /** Returns once the message is on disk on a majority of the nodes. */
    public Receipt send(Message message) {
        return holdBack(message) ? HELD : client.publish(message, timeout);
    }

    /** Sends the payload to a queue, like {@link #sendAsync(Message)}. */
    public CompletableFuture<Receipt> sendAsync(String queue, Object payload) {
        return sendAsync(Message.toQueue(queue), payload);
    }

    /** Sends the payload as the body of the builder's message, like {@link #sendAsync(Message)}. */
    public CompletableFuture<Receipt> sendAsync(Message.Builder message, Object payload) {
        return sendAsync(payloads.toMessage(message, payload));
    }

    /** Returns once the message is on its way. That needs a node and room in the queue's window, so it can block. */
    public CompletableFuture<Receipt> sendAsync(Message message) {
        return holdBack(message) ? CompletableFuture.completedFuture(HELD) : client.publishAsync(message, timeout);
    }

    /** Applies all that the work adds to the batch, or none of it. Nothing is sent if the work throws. */
    public void executeInTransaction(Consumer<Batch> work) {
        Batch batch = new Batch(payloads);
        work.accept(batch);
        currentTransaction().ifPresentOrElse(held -> held.addAll(batch), () -> batch.commit(client, timeout));
    }

    /** A template that sends at once, also within a Spring transaction, and whatever becomes of that. */
    public SluiceTemplate outsideTransactions() {
        return new SluiceTemplate(client, payloads, timeout, false);
    }

    private boolean holdBack(Message message) {
        return currentTransaction().map(held -> held.send(message)).isPresent();
    }

    private Optional<Batch> currentTransaction() {
        return joinsTransactions && HAS_SPRING_TRANSACTIONS ? AfterCommit.batchOf(client, payloads, timeout)
                : Optional.empty();
    }
}

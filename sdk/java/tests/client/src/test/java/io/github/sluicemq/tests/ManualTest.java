package io.github.sluicemq.tests;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.Decision;
import io.github.sluicemq.HopelessException;
import io.github.sluicemq.Message;
import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.Receipt;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceConsumer;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** The examples of docs/java.md. */
class ManualTest extends ClientTestBase {
    @Test
    void firstSteps() {
        String servers = Shared.CLUSTER.servers();
        try (SluiceClient client = SluiceClient.connect(servers)) {
            client.publish("emails", "hello");
            client.consumer("emails").maxMessages(1)
                    .start(delivery -> System.out.println(delivery.text()))
                    .finished().join();
            assertThat(client.request("GET", "/v1/queues/emails").isSuccessful()).isTrue();
        }
    }

    @Test
    void publishingAndConsuming() {
        Message message = Message.toQueue("invoices").key("ann").header("type", "reminder").body("42").build();
        CompletableFuture<Receipt> receipt = client.publishAsync(message);

        SluiceConsumer consumer = client.consumer("invoices").concurrency(1, 16).start(delivery -> {
            if (delivery.text().isEmpty()) {
                throw new HopelessException("it names no invoice");
            }
            client.begin().publish("letters", delivery.body()).ack(delivery).commit();
        });

        assertThat(receipt.join().messageId()).isPositive();
        assertThat(Shared.texts(client, "letters", 1)).containsExactly("42");
        consumer.close();
    }

    @Test
    void quotas() {
        Decision decision = client.tryAcquire(QuotaRequest.of("api").key("ann"));
        if (!decision.granted()) {
            System.out.println("retry after " + decision.retryAfter());
        }

        try (Permit permit = client.hold(QuotaRequest.of("tokens").key("ann").cost(800).reserve())) {
            permit.settle(120);
        }

        assertThat(decision.granted()).isTrue();
        assertThat(client.acquire(QuotaRequest.of("tokens").key("ann").cost(0)).remaining()).isEqualTo(880);
    }
}

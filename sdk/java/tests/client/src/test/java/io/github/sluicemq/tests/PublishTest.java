package io.github.sluicemq.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.Message;
import io.github.sluicemq.Receipt;
import io.github.sluicemq.SluiceException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class PublishTest extends ClientTestBase {
    @Test
    void everyFieldArrives() {
        Message message = Message.toQueue("fields").key("änn").header("colour", "grün").header("blank", "")
                .priority(0).ttl(Duration.ofHours(1)).dedupId("order-1").body("hello").build();
        Receipt first = client.publish(message);
        assertThat(client.publish(message)).isEqualTo(new Receipt(first.messageId(), true));

        Delivery delivery = Shared.take(client, "fields", 1).get(0);
        assertThat(delivery).extracting(Delivery::id, Delivery::destination, Delivery::key, Delivery::headers,
                Delivery::priority, Delivery::text, Delivery::attempt)
                .containsExactly(first.messageId(), "fields", "änn", message.headers(), 0, "hello", 1);
        assertThat(delivery.expiresAt()).contains(delivery.publishedAt().plus(Duration.ofHours(1)));
    }

    @Test
    void aMessageIsHeldBackForADelayOrUntilATime() {
        Instant due = Instant.now().plusMillis(200);
        client.publish(Message.toQueue("later").delay(Duration.ofHours(1)).body("much later").build());
        client.publish(Message.toQueue("later").deliverAt(due).body("soon").build());
        assertThat(Shared.texts(client, "later", 1)).containsExactly("soon");
        assertThat(Instant.now()).isAfterOrEqualTo(due);

        Message.Builder tomorrow = Message.toQueue("later").deliverAt(due.plus(Duration.ofDays(1)));
        assertThatThrownBy(() -> tomorrow.ttl(Duration.ZERO)).isInstanceOf(IllegalArgumentException.class);
        assertThatThrownBy(() -> client.publish(tomorrow.ttl(Duration.ofHours(1)).build()))
                .isInstanceOf(SluiceException.BadRequest.class).hasMessageContaining("expire before it is due");
        assertThatIllegalArgumentException().isThrownBy(tomorrow.delay(Duration.ofHours(1))::build);
    }

    @Test
    void manyWindowsOfMessagesKeepTheirOrderAndAreDoneAfterAFlush() {
        byte[] reused = new byte[4096];
        List<CompletableFuture<Receipt>> receipts = new ArrayList<>();
        for (int i = 0; i < 2000; i++) {
            receipts.add(client.publishAsync("ordered", ByteBuffer.wrap(reused).putInt(i).array()));
        }
        client.flush();
        assertThat(receipts).allMatch(CompletableFuture::isDone);
        assertThat(Shared.take(client, "ordered", 2000).stream().map(d -> ByteBuffer.wrap(d.body()).getInt()))
                .isEqualTo(IntStream.range(0, 2000).boxed().toList());
    }

    @Test
    void whatCanNeverFitIsRefusedAndTheConnectionStays() {
        assertThatThrownBy(() -> client.publish("large", new byte[5 << 20]))
                .isInstanceOf(SluiceException.TooLarge.class);
        Message.Builder crowded = Message.toQueue("large");
        IntStream.range(0, 1025).forEach(i -> crowded.header("h" + i, ""));
        assertThatThrownBy(() -> client.publish(crowded.build())).isInstanceOf(SluiceException.TooLarge.class);
        assertThat(client.publish("large", new byte[4 << 20]).messageId()).isPositive();
        assertThat(errors).isEmpty();
    }

    @Test
    void aRefusalThatNobodyWaitedForGoesToTheCallbackAndTheNextFlush() throws InterruptedException {
        assertThat(client.publish(Message.toQueue("bad.*").nonPersistent().build()).messageId()).isZero();
        assertThat(errors.take()).isInstanceOf(SluiceException.BadRequest.class);
        assertThatThrownBy(client::flush).isInstanceOf(SluiceException.BadRequest.class);
        client.flush();
    }

    @Test
    void aBlockedPublishIsWithdrawnByATimeoutAnInterruptOrACancellation() throws Exception {
        int stored = Shared.fill(client, "full.withdrawn");
        Message unwanted = Message.toQueue("full.withdrawn").body(new byte[1000]).build();

        CompletableFuture<Receipt> cancelled = client.publishAsync(unwanted);
        assertThat(blocks.take().code()).isEqualTo(ErrorCodes.QUEUE_FULL);
        assertThat(cancelled.cancel(false)).isTrue();
        client.flush();

        FutureTask<Boolean> stayedInterrupted = new FutureTask<>(() -> {
            assertThatThrownBy(() -> client.publish(unwanted)).hasCauseInstanceOf(InterruptedException.class);
            return Thread.interrupted();
        });
        Thread publisher = new Thread(stayedInterrupted);
        publisher.start();
        blocks.take();
        publisher.interrupt();
        assertThat(stayedInterrupted.get()).isTrue();

        // Its type depends on how soon the node answers.
        assertThatThrownBy(() -> client.publish(unwanted, Duration.ofMillis(200)))
                .isInstanceOf(SluiceException.class).hasCauseInstanceOf(TimeoutException.class);

        Shared.take(client, "full.withdrawn", stored);
        client.publish("full.withdrawn", "last");
        assertThat(Shared.texts(client, "full.withdrawn", 1)).containsExactly("last");
    }

    @Test
    void aBlockedKeyHoldsUpNoOther() {
        Message ann = Message.toQueue("keyed").key("ann").build();
        List<CompletableFuture<Receipt>> receipts = Stream.of(ann, ann, ann, ann).map(client::publishAsync).toList();
        client.publish(Message.toQueue("keyed").key("bob").build());
        receipts.get(1).join();
        assertThat(receipts.subList(2, 4)).allMatch(blocked -> blocked.cancel(false));
    }

    @Test
    void continuationsMayBlockOnTheClientInGreaterNumbersThanItHasThreads() {
        CompletableFuture<Void> gate = new CompletableFuture<>();
        int stored = Shared.fill(client, "full.nested");
        // The queue is full, so each continuation is in place before its future completes.
        List<CompletableFuture<Void>> chains = new ArrayList<>();
        chains.add(client.publishAsync("full.nested", new byte[1000]).thenRun(gate::join));
        for (int i = 0; i < 300; i++) {
            chains.add(client.publishAsync("full.nested", "").thenRun(() -> {
                gate.join();
                client.publish("nested", "");
                client.publishAsync("nested", "").thenApply(Receipt::messageId).join();
            }));
        }
        client.consumer("full.nested").maxMessages(stored + chains.size() + 1).start(delivery -> { });
        client.publish("full.nested", "behind them all");
        gate.complete(null);
        chains.forEach(CompletableFuture::join);
        assertThat(Shared.take(client, "nested", 600)).hasSize(600);
    }
}

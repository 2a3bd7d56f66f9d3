package io.github.sluicemq.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.Message;
import io.github.sluicemq.MessageHandler;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceConsumer;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.SnoozeException;
import io.github.sluicemq.Transaction;
import java.io.IOException;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ConsumeTest extends ClientTestBase {
    @Test
    void aFailureIsRetriedAndThenDeadLetteredWithItsReason() {
        List<Integer> attempts = new CopyOnWriteArrayList<>();
        client.consume("retry.failing", delivery -> {
            attempts.add(delivery.attempt());
            throw new StackOverflowError("é".repeat(2000));
        });
        client.publish("retry.failing", "");
        Delivery dead = Shared.take(client, "retry.failing.dead", 1).get(0);
        assertThat(attempts).containsExactly(1, 2);
        assertThat(dead.origin()).isEqualTo("retry.failing");
        assertThat(dead.failures()).isEqualTo(2);
        assertThat(dead.reason()).startsWith("java.lang.StackOverflowError: é").doesNotContain("\uFFFD");
    }

    @Test
    void onlyAFailureSpendsAnAttempt() {
        Iterator<MessageHandler> steps = List.<MessageHandler>of(
                delivery -> {
                    throw new IllegalStateException(new SnoozeException(Duration.ofMillis(1)));
                },
                delivery -> {
                    throw SnoozeException.ofKey(Duration.ofMillis(1));
                },
                Delivery::release,
                delivery -> delivery.snooze(Duration.ofMillis(1)),
                delivery -> delivery.snoozeKey(Duration.ofMillis(1)),
                delivery -> delivery.nack(new IOException("down")),
                delivery -> delivery.deadLetter("no such customer")).iterator();
        List<Integer> attempts = new CopyOnWriteArrayList<>();
        client.consume("retry.verdicts", delivery -> {
            attempts.add(delivery.attempt());
            steps.next().handle(delivery);
        });
        client.publish("retry.verdicts", "");
        assertThat(Shared.take(client, "retry.verdicts.dead", 1).get(0).reason()).isEqualTo("no such customer");
        assertThat(attempts).containsExactly(1, 1, 1, 1, 1, 1, 2);
    }

    @Test
    void theConcurrencyGrowsToItsMostAndNoFurther() {
        AtomicInteger running = new AtomicInteger();
        AtomicInteger peak = new AtomicInteger();
        CountDownLatch allRunning = new CountDownLatch(12);
        IntStream.range(0, 50).forEach(i -> client.publishAsync("range", ""));
        client.consumer("range").concurrency(1, 12).maxMessages(50).start(delivery -> {
            peak.accumulateAndGet(running.incrementAndGet(), Math::max);
            allRunning.countDown();
            allRunning.await();
            running.decrementAndGet();
        }).finished().join();
        assertThat(peak).hasValue(12);
    }

    @Test
    void manualAcksAreConfirmedAndWhatIsLeftGoesBack() throws InterruptedException {
        BlockingQueue<Delivery> held = new LinkedBlockingQueue<>();
        SluiceConsumer consumer = client.consumer("manual").manualAck().start(held::add);
        Stream.of("a", "b", "c", "d").forEach(text -> client.publish("manual", text));
        List<Delivery> deliveries = List.of(held.take(), held.take(), held.take(), held.take());

        deliveries.get(3).ack().join();
        deliveries.get(1).ackThrough().join();
        assertThatThrownBy(deliveries.get(0).ack()::join).hasMessageContaining("already settled");
        consumer.close();
        assertThat(consumer.finished()).isCompleted();
        assertThatThrownBy(deliveries.get(2).ack()::join).hasCauseInstanceOf(SluiceException.LeaseExpired.class);
        assertThat(Shared.texts(client, "manual", 1)).containsExactly("c");
    }

    @Test
    void aDurableSubscriptionKeepsMessagesUntilItIsDeleted() {
        try (SluiceConsumer consumer = client.consumer("prices.>").durable("billing").start(delivery -> { })) {
            consumer.ready().join();
        }
        client.publish(Message.toTopic("prices.tea").body("3").build());
        List<Delivery> kept = new CopyOnWriteArrayList<>();
        client.consumer("prices.>").durable("billing").maxMessages(1).start(kept::add).finished().join();
        assertThat(kept).singleElement().extracting(Delivery::destination, Delivery::isTopic)
                .containsExactly("prices.tea", true);

        client.unsubscribe("prices.>", "billing");
        assertThatThrownBy(() -> client.unsubscribe("prices.>", "billing"))
                .isInstanceOf(SluiceException.NotFound.class);
    }

    @Test
    void aRefusedConsumerSaysWhyEverywhere() throws InterruptedException {
        SluiceConsumer consumer = client.consume("two..dots", delivery -> { });
        assertThatThrownBy(consumer.ready()::join).hasCauseInstanceOf(SluiceException.BadRequest.class);
        assertThatThrownBy(consumer.finished()::join).hasCauseInstanceOf(SluiceException.BadRequest.class);
        assertThat(errors.take()).hasMessageContaining("two..dots");
    }

    @Test
    void aTransactionMovesAMessageOrDoesNothing() throws InterruptedException {
        BlockingQueue<Delivery> held = new LinkedBlockingQueue<>();
        client.consumer("orders").manualAck().start(held::add);
        client.publish("orders", "tea");
        Delivery order = held.take();

        Transaction transaction = client.begin().publish("shipping", "never").publish("bad.*", "").ack(order);
        assertThatThrownBy(transaction::commit).isInstanceOf(SluiceException.BadRequest.class);
        assertThat(order.isSettled()).isFalse();

        assertThatIllegalStateException().isThrownBy(transaction::commit);

        Transaction second = client.begin();
        second.publish(Message.toQueue("shipping").header("from", "orders").body(order.body()).build())
                .publish("shipping", "cup").ack(order).commit();
        assertThat(order.isSettled()).isTrue();
        assertThatIllegalStateException().isThrownBy(() -> second.publish("shipping", "late"));
        assertThatIllegalStateException().isThrownBy(() -> second.ack(order));

        assertThatThrownBy(client.begin().publish("shipping", "twice").ack(order)::commit)
                .isInstanceOf(SluiceException.LeaseExpired.class);
        client.publish("shipping", "last");
        assertThat(Shared.texts(client, "shipping", 3)).containsExactly("tea", "cup", "last");
        try (SluiceClient other = Shared.builder().connect()) {
            assertThatIllegalArgumentException().isThrownBy(() -> other.begin().ack(order));
        }
    }

    @Test
    void aBlockedTransactionHoldsUpNoOther() throws Exception {
        int stored = Shared.fill(client, "full.commit");
        Transaction transaction = client.begin().publish("full.commit", new byte[1000]);
        FutureTask<Void> blocked = new FutureTask<>(transaction::commit, null);
        new Thread(blocked).start();
        blocks.take();
        client.begin().publish("beside", "").commit();
        assertThat(blocked).isNotDone();
        Shared.take(client, "full.commit", stored + 1);
        blocked.get();
    }
}

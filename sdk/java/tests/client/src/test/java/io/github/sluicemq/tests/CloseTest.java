package io.github.sluicemq.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.Receipt;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceConsumer;
import io.github.sluicemq.SluiceException;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;

class CloseTest extends ClientTestBase {
    @Test
    void aRunningHandlerFinishesAndTheRestGoesBack() throws InterruptedException {
        CountDownLatch started = new CountDownLatch(1);
        CountDownLatch stopped = new CountDownLatch(1);
        client.publish("graceful", "first");
        client.publish("graceful", "second");
        SluiceConsumer consumer = client.consume("graceful", delivery -> {
            started.countDown();
            stopped.await();
        });
        started.await();
        CompletableFuture<Void> finished = consumer.stop();
        assertThat(finished).isNotDone();
        stopped.countDown();
        finished.join();
        assertThat(Shared.texts(client, "graceful", 1)).containsExactly("second");
    }

    @Test
    void aHandlerThatOutlastsTheGraceIsInterruptedAndSpendsNoAttempt() throws InterruptedException {
        CountDownLatch started = new CountDownLatch(1);
        client.publish("stubborn", "");
        SluiceConsumer consumer = client.consumer("stubborn").shutdownGrace(Duration.ofMillis(10)).start(delivery -> {
            started.countDown();
            new CountDownLatch(1).await();
        });
        started.await();
        consumer.close();
        assertThat(Shared.take(client, "stubborn", 1).get(0).attempt()).isEqualTo(1);
    }

    @Test
    void aHandlerMayCloseItsConsumerOrItsClient() {
        CompletableFuture<SluiceConsumer> self = new CompletableFuture<>();
        self.complete(client.consume("self", delivery -> self.join().close()));
        client.publish("self", "");
        self.join().finished().join();

        client.publish("self", "");
        client.consume("self", delivery -> client.close()).finished().join();
        assertThat(client.isConnected()).isFalse();
    }

    @Test
    void closingFlushesEndsWhatWaitsAndLeavesNoThread() {
        Set<Thread> before = Thread.getAllStackTraces().keySet();
        SluiceClient other = Shared.builder().connect();
        QuotaRequest slot = QuotaRequest.of("slot").key("closing");
        client.hold(slot);
        CompletableFuture<Permit> waiting = other.holdAsync(slot);
        Permit permit = other.hold(slot.key("held at the end"));
        SluiceConsumer consumer = other.consumer("closing").concurrency(4).start(delivery -> { });
        consumer.ready().join();
        CompletableFuture<Receipt> last = other.publishAsync("closed", "");
        other.close();

        assertThat(last).isCompleted();
        assertThat(consumer.finished()).isCompleted();
        assertThat(permit.lost()).isCompleted();
        assertThatThrownBy(waiting::join).hasCauseInstanceOf(SluiceException.Closed.class);
        assertThatThrownBy(() -> other.publish("closed", "")).isInstanceOf(SluiceException.Closed.class);
        assertThatThrownBy(() -> other.consume("closed", delivery -> { })).isInstanceOf(SluiceException.Closed.class);
        assertThat(other.tryAcquireAsync(slot)).isCompletedExceptionally();
        client.close();
        assertThat(Thread.getAllStackTraces().keySet())
                .noneMatch(thread -> thread.getName().startsWith("sluice-") && !before.contains(thread));
    }
}

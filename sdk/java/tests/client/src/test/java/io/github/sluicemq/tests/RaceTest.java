package io.github.sluicemq.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.sluicemq.Decision;
import io.github.sluicemq.Message;
import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.nodes.Eventually;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Orders of events and limits that only a fake node can arrange. */
@Timeout(120)
class RaceTest {
    private static final QuotaRequest SLOT = QuotaRequest.of("slot");

    @Test
    void aPermitThatCrossesItsCancellationIsGivenBack() throws Exception {
        try (FakeNode node = new FakeNode(100); SluiceClient client = node.builder().connect()) {
            client.holdAsync(SLOT).cancel(false);
            FakeNode.Request acquire = node.next("acquire");
            assertThat(node.next("cancel").number("id")).isEqualTo(acquire.number("id"));
            node.reply(acquire, Map.of("permit", 7L));

            FakeNode.Request release = node.next("release");
            assertThat(release.number("permit")).isEqualTo(7);
            assertThat(release.fields()).containsKey("abandoned");
            node.reply(release, Map.of());
        }
    }

    @Test
    void noMoreRequestsAreUnansweredThanTheNodeTakes() throws Exception {
        try (FakeNode node = new FakeNode(4); SluiceClient client = node.builder().connect()) {
            List<CompletableFuture<Permit>> permits = Stream.generate(() -> client.holdAsync(SLOT)).limit(10).toList();
            answer(node, 10);
            permits.forEach(permit -> permit.join().release());
            answer(node, 10);
        }
    }

    private static void answer(FakeNode node, int count) throws Exception {
        for (int answered = 0; answered < count;) {
            List<FakeNode.Request> unanswered = new ArrayList<>();
            for (FakeNode.Request request = node.poll(); request != null; request = node.poll()) {
                unanswered.add(request);
            }
            assertThat(unanswered).hasSizeLessThanOrEqualTo(4);
            for (FakeNode.Request request : unanswered) {
                node.reply(request, Map.of("permit", (long) ++answered));
            }
        }
    }

    @Test
    void aPublishThatTheNodeNeverAnswersHasAnUnknownOutcome() throws Exception {
        try (FakeNode node = new FakeNode(100); SluiceClient client = node.builder().connect()) {
            assertThatThrownBy(() -> client.publish(Message.toQueue("q").build(), Duration.ofMillis(10)))
                    .isInstanceOf(SluiceException.OutcomeUnknown.class).hasCauseInstanceOf(TimeoutException.class);
        }
    }

    @Test
    void aNodeThatAlwaysAnswersNonsenseKeepsNoCallGoingRound() throws Exception {
        BlockingQueue<SluiceException> errors = new LinkedBlockingQueue<>();
        try (FakeNode node = new FakeNode(100);
                SluiceClient client = node.builder().giveUpAfter(Duration.ofMillis(500)).onError(errors::add).start()) {
            Eventually.until("it connects", client::isConnected);
            CompletableFuture<Decision> call = client.tryAcquireAsync(SLOT);
            while (!call.isDone()) {
                if (node.poll() != null) {
                    node.sendRaw(HexFormat.of().parseHex("0000000881a178dd7fffffff"));
                }
            }
            assertThat(call).isCompletedExceptionally();
            Eventually.until("it is reported",
                    () -> errors.stream().anyMatch(e -> e.getMessage().contains("malformed")));
        }
    }

    @Test
    void anotherClusterAtAGivenAddressIsUsedAndToldOfOnce() throws Exception {
        BlockingQueue<SluiceException> errors = new LinkedBlockingQueue<>();
        try (FakeNode node = new FakeNode(100)) {
            try (SluiceClient client = node.builder().onError(errors::add).connect()) {
                for (String cluster : List.of("ours", "ours", "theirs", "theirs")) {
                    CompletableFuture<Decision> call = client.tryAcquireAsync(SLOT);
                    FakeNode.Request acquire = node.next("acquire");
                    node.send("nodes", Map.of(), Map.of("cluster", cluster));
                    node.reply(acquire, Map.of());
                    assertThat(call.join().granted()).isTrue();
                    node.hangUp();
                }
                assertThat(errors.take()).hasMessageContaining(node.address() + " now belongs to another cluster");
            }
            assertThat(errors).isEmpty();
        }
    }

    @Test
    void aSettlementIsRepeatedOnTheNextConnectionBeforeAnyRelease() throws Exception {
        try (FakeNode node = new FakeNode(100); SluiceClient client = node.builder().connect()) {
            CompletableFuture<Permit> held = client.holdAsync(SLOT.reserve());
            node.reply(node.next("acquire"), Map.of("permit", 7L));
            CompletableFuture<Void> settled = held.join().settleAsync(5, Permit.Outcome.OK);
            held.join().close();
            assertThat(node.next("release").fields()).containsKey("costs");
            node.hangUp();

            FakeNode.Request again = node.next("release");
            assertThat(again.fields()).containsKey("costs");
            node.reply(again, Map.of());
            settled.join();
        }
    }
}

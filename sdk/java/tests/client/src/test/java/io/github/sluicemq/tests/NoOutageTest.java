package io.github.sluicemq.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.OutagePolicy;
import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.nodes.Eventually;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What may switch off a guard that admits everything in an outage, and what may not. */
@Timeout(120)
class NoOutageTest {
    private static final QuotaRequest API = QuotaRequest.of("api");
    private static final Duration BRIEF = Duration.ofMillis(20);

    static Guard lenient(SluiceClient client, Duration timeout) {
        return Guard.builder(client).timeout(timeout).onOutage(OutagePolicy.allow()).build();
    }

    /** Checks both ways to start a client whose settings are wrong. */
    static void assertMisconfigured(SluiceClient.Builder builder, String diagnosis) {
        assertThatThrownBy(() -> builder.start(Eventually.PATIENCE))
                .isInstanceOf(SluiceException.Misconfigured.class).hasMessageContaining(diagnosis);
        try (SluiceClient client = builder.start()) {
            assertThatThrownBy(() -> lenient(client, Eventually.PATIENCE).enter(API))
                    .isInstanceOf(SluiceException.Misconfigured.class).hasMessageContaining(diagnosis);
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            %s:7401               | an HTTP port
            %1$s:61613,%1$s:61616 | an OpenWire port
            sluices://%s          | leave out sluices://
            """)
    void aWrongPortIsAMistake(String form, String diagnosis) {
        assertMisconfigured(SluiceClient.builder(form.formatted(Shared.CLUSTER.servers())), diagnosis);
    }

    @Test
    void aWrongPortBesideANodeThatIsDownIsAnOutageWhoseLineNamesBoth() {
        try (Cluster down = Cluster.plan(1); Log log = new Log(); SluiceClient client = SluiceClient
                .builder(Shared.CLUSTER.servers() + ":7401," + down.servers()).start(Eventually.PATIENCE)) {
            assertThat(lenient(client, BRIEF).enter(API).duringOutage()).isTrue();
            assertThat(log.linesWith("outage policies apply")).singleElement().asString()
                    .contains("an HTTP port", down.node(0).address());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"sluice://", "sluices://"})
    void aPortThatOnlyHangsUpIsAnOutage(String scheme) throws Exception {
        try (FakeNode node = new FakeNode(100)) {
            node.greetWith(node::hangUp);
            try (SluiceClient client = SluiceClient.builder(scheme + node.address()).start(Eventually.PATIENCE)) {
                assertThat(lenient(client, BRIEF).enter(API).duringOutage()).isTrue();
            }
        }
    }

    @Test
    void anotherProtocolIsAnOutageForAClientThatHasHadANode() throws Exception {
        try (FakeNode node = new FakeNode(100); SluiceClient client = node.builder().connect()) {
            node.greetWith(node::answerAsHttp);
            node.hangUp();
            Eventually.until("it is diagnosed", () -> client.status().failure()
                    .filter(failure -> failure.getMessage().contains("an HTTP port")).isPresent());
            assertThat(lenient(client, BRIEF).enter(API).duringOutage()).isTrue();
        }
    }

    @Test
    void anOutageEndsWhenItTurnsOutToBeAMistakeOrTheClientIsClosed() throws Exception {
        try (FakeNode node = new FakeNode(100)) {
            node.greetWith(node::hangUp);
            try (SluiceClient mistaken = node.builder().start()) {
                SluiceClient closed = node.builder().start();
                Guard ofMistaken = lenient(mistaken, BRIEF);
                Guard ofClosed = lenient(closed, BRIEF);
                assertThat(List.of(ofMistaken.enter(API), ofClosed.enter(API))).allMatch(Pass::duringOutage);

                closed.close();
                node.greetWith(node::answerAsHttp);
                Eventually.until("calls fail", () ->
                        catchThrowable(() -> ofClosed.enter(API)) instanceof SluiceException.Closed
                        && catchThrowable(() -> ofMistaken.enter(API)) instanceof SluiceException.Misconfigured);
            }
        }
    }

    @Test
    void aRefusedLoginIsNotRepeatedSoon() throws Exception {
        try (FakeNode node = new FakeNode(100)) {
            node.greetWith(node::refuseLogin);
            long began = System.nanoTime();
            try (SluiceClient client = node.builder().start()) {
                assertThatThrownBy(() -> client.publish("q", "")).isInstanceOf(SluiceException.Unauthenticated.class);
                Thread.sleep(200);
                assertThat(node.connections())
                        .isLessThanOrEqualTo(1 + (int) Duration.ofNanos(System.nanoTime() - began).toSeconds() / 5);
            }
        }
    }

    @Test
    void aNodeThatIsSlowToRefuseAChangedLoginMakesNoOutage() throws Exception {
        try (FakeNode node = new FakeNode(100); SluiceClient client = node.builder().connect()) {
            node.greetWith(node::readToEnd);
            node.refuseLogin();
            Eventually.until("it is shut out", () -> !client.isConnected());
            assertThatThrownBy(() -> lenient(client, BRIEF).enter(API))
                    .isInstanceOf(SluiceException.Unauthenticated.class);
        }
    }

    @Test
    void aLateCallWaitsWhileOthersAreAnsweredAndIsRefusedInTheEnd() throws Exception {
        try (FakeNode node = new FakeNode(100); SluiceClient client = node.builder().connect()) {
            Guard guard = lenient(client, Duration.ofSeconds(2));
            long began = System.nanoTime();
            CompletableFuture<Pass> async = guard.enterAsync(API);
            FutureTask<Pass> blocking = new FutureTask<>(() -> guard.enter(API));
            new Thread(blocking).start();
            while (!async.isDone() || !blocking.isDone()) {
                client.requestAsync("GET", "/v1/queues", new byte[0]);
                for (FakeNode.Request request = node.poll(); request != null; request = node.poll()) {
                    if (request.op().equals("request")) {
                        node.reply(request, Map.of("status", 200L));
                    }
                }
            }
            assertThat(Duration.ofNanos(System.nanoTime() - began)).isGreaterThan(Duration.ofSeconds(12));
            assertBehind(catchThrowable(async::join).getCause());
            assertBehind(catchThrowable(blocking::get).getCause());
        }
    }

    @Test
    void aNodeThatAnswersOnlyThatItIsNotReadyIsAnOutage() throws Exception {
        try (FakeNode node = new FakeNode(100); Log log = new Log(); SluiceClient client = node.builder().connect()) {
            CompletableFuture<Pass> call = lenient(client, Duration.ofMillis(300)).enterAsync(API);
            node.next("acquire");
            while (!call.isDone()) {
                client.requestAsync("GET", "/readyz", new byte[0]);
                for (FakeNode.Request request = node.poll(); request != null && !call.isDone(); request = node.poll()) {
                    if (request.op().equals("request")) {
                        node.reply(request, Map.of("status", 503L));
                    }
                }
            }
            assertThat(call.join().duringOutage()).isTrue();
            assertThat(log.linesWith("outage policies apply")).singleElement().asString().contains(node.address());
        }
    }

    @Test
    void aConnectionThatIsFullOfWaitersIsNoOutage() throws Exception {
        try (FakeNode node = new FakeNode(4); SluiceClient client = node.builder().connect()) {
            Stream.generate(() -> API).limit(3).forEach(client::holdAsync);
            assertBehind(catchThrowable(() -> lenient(client, BRIEF).enter(API)));

            Stream.generate(() -> API).limit(1 << 16).forEach(client::holdAsync);
            assertBehind(catchThrowable(() -> lenient(client, Eventually.PATIENCE).enter(API)));
        }
    }

    @Test
    void aLostPermitIsLoggedOnceAMinute() throws Exception {
        try (FakeNode node = new FakeNode(100); Log log = new Log()) {
            try (SluiceClient client = node.builder().connect()) {
                Guard guard = lenient(client, Eventually.PATIENCE);
                admit(guard, node, "left", 1).leave(Permit.Outcome.OK);
                node.reply(node.next("release"), Map.of());
                admit(guard, node, "slot", 2);
                admit(guard, node, "slot", 3);
                node.hangUp();
                Eventually.until("it is logged", () -> !log.linesWith("lost its permit").isEmpty());
            }
            assertThat(log.linesWith("lost its permit")).singleElement().asString().contains("WARN", "[slot]");
        }
    }

    private static Pass admit(Guard guard, FakeNode node, String quota, long permit) throws Exception {
        CompletableFuture<Pass> pass = guard.enterAsync(QuotaRequest.of(quota));
        node.reply(node.next("acquire"), Map.of("permit", permit));
        return pass.join();
    }

    private static void assertBehind(Throwable failure) {
        assertThat(failure).isInstanceOfSatisfying(RefusedException.class, refusal -> {
            assertThat(refusal.httpStatus()).isEqualTo(503);
            assertThat(refusal.duringOutage()).isFalse();
        });
    }
}

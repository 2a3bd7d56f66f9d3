package io.github.sluicemq.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.tuple;

import io.github.sluicemq.Permit.Outcome;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.GuardEvent;
import io.github.sluicemq.guard.GuardEvent.Result;
import io.github.sluicemq.guard.Keys;
import io.github.sluicemq.guard.OutagePolicy;
import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.nodes.Eventually;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class GuardTest extends ClientTestBase {
    private static final Duration DAY = Duration.ofDays(1);
    private static final Cluster DOWN = Cluster.plan(1);
    /** It has given up on its cluster, and so fails each call at once. */
    private static final SluiceClient STRANDED =
            SluiceClient.builder(DOWN.servers()).giveUpAfter(Duration.ofMillis(1)).start();

    private final List<GuardEvent> events = new CopyOnWriteArrayList<>();
    private final Guard.Builder builder = Guard.builder(client).timeout(Eventually.PATIENCE).listener(events::add);

    @Test
    void aRefusalHasHeadersAndABody() {
        Guard guard = builder.build();
        QuotaRequest request = QuotaRequest.of("api").key("guard-\"<é>");
        assertThat(guard.enter(request).headers()).containsEntry("RateLimit-Policy", "\"api\";q=2")
                .containsEntry("RateLimit", "\"api\";r=1;t=1800");
        guard.enterAsync(request).join();

        RefusedException refusal = refusalOf(guard, request);
        assertThat(refusal.httpStatus()).isEqualTo(429);
        assertThat(refusal.headers().get("RateLimit")).endsWith(";r=0;t=" + refusal.headers().get("Retry-After"));
        assertThat(refusal.toJson()).contains("\"code\":\"quota_exceeded\"", "guard-\\\\\\\"\\u003c\\u00e9\\u003e");
        assertThat(events).extracting(GuardEvent::result)
                .containsExactly(Result.GRANTED, Result.GRANTED, Result.REFUSED);
    }

    @Test
    void aLongKeyIsHashedAsTheOtherClientsDo() {
        String key = "k".repeat(100_000);
        builder.build().enter(QuotaRequest.of("api", "user").keyFor("user", key).key(key));
        assertThat(Keys.bounded(key)).matches("sha256:[0-9a-f]{64}");
        assertThat(client.acquire(QuotaRequest.of("user").key(Keys.bounded(key))).remaining()).isEqualTo(8);
        assertThat(Keys.bounded("k".repeat(256))).hasSize(256);
    }

    @ParameterizedTest
    @CsvSource({
        "192.0.2.7, 192.0.2.7", "::ffff:192.0.2.7, 192.0.2.7", "2001:db8:0:1:2:3:4:5, 2001:db8:0:1::/64",
        "[2001:db8::7], 2001:db8::/64", "fe80::1%eth9, fe80::/64", "::1, ::/64", "no:address, no:address"
    })
    void anAddressIsKeyedByWhatItsHolderCannotVary(String address, String key) {
        assertThat(Keys.address(address)).isEqualTo(key);
    }

    @Test
    void aMisspeltQuotaIsNoOutage() {
        Guard guard = builder.onOutage(OutagePolicy.allow()).build();
        assertThatExceptionOfType(SluiceException.NotFound.class).isThrownBy(() -> guard.enter(QuotaRequest.of("apo")));
        assertThat(events).extracting(GuardEvent::result, GuardEvent::code)
                .containsExactly(tuple(Result.FAILED, "not_found"));
    }

    @Test
    void aKeyForOnlySomeQuotasIsRefused() {
        QuotaRequest some = QuotaRequest.of("api", "user").keyFor("user", "guard-some");
        assertThatIllegalArgumentException().isThrownBy(() -> client.tryAcquire(some)).withMessageContaining("\"api\"");
        assertThatIllegalArgumentException().isThrownBy(() -> builder.build().enter(some));
        assertThat(builder.build().enter(some.key("").cost(0)).duringOutage()).isFalse();
    }

    @Test
    void aCancelledWaitHoldsNothing() {
        Guard guard = builder.build();
        QuotaRequest slot = QuotaRequest.of("slot").key("guard-cancel").maxWait(Eventually.PATIENCE);
        Pass first = guard.enter(slot);
        CompletableFuture<Pass> second = guard.enterAsync(slot);
        assertThat(second.cancel(true)).isTrue();
        first.leave(Outcome.OK);
        assertThat(guard.enter(slot).duringOutage()).isFalse();
    }

    @Test
    void whatWasUsedIsSettledOnLeaving() {
        QuotaRequest tokens = QuotaRequest.of("tokens").key("guard-used");
        Pass pass = builder.build().enter(tokens.cost(800).reserve());
        assertThatIllegalArgumentException().isThrownBy(() -> pass.used("tokns", 1));
        pass.used("tokens", 100);
        pass.leave(Outcome.FAILED);
        assertThat(client.acquire(tokens).remaining()).isEqualTo(899);
        assertThatIllegalStateException().isThrownBy(() -> pass.used("tokens", 1));
    }

    @Test
    void anOutageIsRefusedByDefault() {
        RefusedException refusal = refusalOf(withoutCluster().onOutage("api", OutagePolicy.allow()).build(),
                QuotaRequest.of("api", "user"));
        assertThat(refusal.httpStatus()).isEqualTo(503);
        assertThat(refusal.headers()).containsOnlyKeys("Retry-After");
    }

    @Test
    void aLocalRateChargesEachKeyAllOrNone() {
        Guard guard = withoutCluster().onOutage(OutagePolicy.localRate(2, DAY)).build();
        QuotaRequest request = QuotaRequest.of("address", "user").key("office").costFor("user", 500);
        guard.enter(request.key("home").keyFor("user", "ann"));
        guard.enter(request.keyFor("user", "ann"));
        RefusedException refusal = refusalOf(guard, request.keyFor("user", "ann"));
        assertThat(refusal.limit()).hasValue("user");
        assertThat(refusal.retryAfter().orElseThrow()).isBetween(Duration.ofHours(11), Duration.ofHours(12));
        assertThat(guard.enter(request.keyFor("user", "bob")).grant().remaining()).isZero();
        assertThat(refusalOf(guard, QuotaRequest.of("other").cost(3)).code()).isEqualTo("over_burst");
    }

    @Test
    void aLocalRateRefills() {
        Guard guard = withoutCluster().onOutage(OutagePolicy.valueOf("rate 1/20ms")).build();
        guard.enter(QuotaRequest.of("api"));
        Eventually.until("it admits again", () -> refusalOf(guard, QuotaRequest.of("api")) == null);
    }

    @Test
    void aQuotasOwnLocalRateSettlesEstimates() {
        Guard guard = withoutCluster().onOutage("tokens", OutagePolicy.localRate(100, DAY.multipliedBy(100))).build();
        QuotaRequest estimate = QuotaRequest.of("tokens").costFor("tokens", 80).reserve();
        Pass pass = guard.enter(estimate);
        assertThat(refusalOf(guard, estimate).code()).isEqualTo("quota_exceeded");
        pass.used("tokens", 5);
        pass.leave(Outcome.OK);
        assertThat(guard.enter(estimate).grant().remaining()).isEqualTo(15);
    }

    @Test
    void aLocalConcurrencyIsGivenBackOnce() {
        Guard guard = withoutCluster().onOutage(OutagePolicy.localConcurrency(1)).build();
        Pass first = guard.enter(QuotaRequest.of("slot"));
        assertThat(refusalOf(guard, QuotaRequest.of("slot"))).isNotNull();
        first.leave(Outcome.OK);
        guard.enter(QuotaRequest.of("slot"));
        first.close();
        assertThat(refusalOf(guard, QuotaRequest.of("slot"))).isNotNull();
    }

    @Test
    void aFloodOfKeysSharesOneLocalCounter() {
        Guard guard = withoutCluster().onOutage(OutagePolicy.localRate(1, DAY)).build();
        assertThat(IntStream.range(0, 10_100).filter(i -> refusalOf(guard, QuotaRequest.of("api").key("k" + i)) == null)
                .count()).isEqualTo(10_001);
    }

    @Test
    void onlyTheFirstCallOfAnOutageWaitsAndTheClusterIsFoundAgain() {
        try (Cluster cluster = Cluster.start(1).apply("quotas: {api: {rate: 1000/s}, patient: {rate: 1000/s}}");
                SluiceClient own = SluiceClient.connect(cluster.servers())) {
            Guard guard = Guard.builder(own).timeout(Duration.ofMillis(500)).timeout("patient", Eventually.PATIENCE)
                    .onOutage(OutagePolicy.allow()).build();
            QuotaRequest api = QuotaRequest.of("api");
            cluster.node(0).freeze();
            Eventually.until("the outage is noticed", () -> guard.enter(api).duringOutage());
            assertThat(guard.enterAsync(api)).isCompleted();
            CompletableFuture<Pass> patient = guard.enterAsync(QuotaRequest.of("patient"));

            cluster.node(0).thaw();
            assertThat(patient.join().duringOutage()).isFalse();
            Eventually.until("the cluster decides again", () -> !guard.enter(api).duringOutage());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "alow", "rate 0/s", "rate 5/0s", "rate 5", "rate 1/99999d", "concurrency 0"})
    void aPolicyThatCannotBeReadIsRefused(String text) {
        assertThatIllegalArgumentException().isThrownBy(() -> OutagePolicy.valueOf(text));
    }

    @AfterAll
    static void closeStranded() {
        STRANDED.close();
        DOWN.close();
    }

    private static Guard.Builder withoutCluster() {
        return Guard.builder(STRANDED);
    }

    /** Null if the call is admitted. */
    private static RefusedException refusalOf(Guard guard, QuotaRequest request) {
        try {
            guard.enter(request);
            return null;
        } catch (RefusedException e) {
            return e;
        }
    }
}

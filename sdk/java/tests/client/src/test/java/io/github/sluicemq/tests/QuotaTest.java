package io.github.sluicemq.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.github.sluicemq.Decision;
import io.github.sluicemq.Grant;
import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.nodes.Eventually;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

class QuotaTest extends ClientTestBase {
    private static final QuotaRequest API = QuotaRequest.of("api");
    private static final QuotaRequest SLOT = QuotaRequest.of("slot");

    @Test
    void aRefusalSaysWhatIsLeftAndWhenToRetry() {
        QuotaRequest request = API.key("refused");
        assertThat(client.acquire(request.cost(2)).remaining()).isZero();

        Decision decision = client.tryAcquire(request);
        assertThat(decision.granted()).isFalse();
        assertThat(decision.retryAfter().orElseThrow()).isBetween(Duration.ofMinutes(25), Duration.ofMinutes(30));
        SluiceException.QuotaExceeded refusal = catchThrowableOfType(SluiceException.QuotaExceeded.class,
                () -> client.acquire(request.maxWait(Duration.ofMillis(10))));
        assertThat(refusal.limit()).contains("api");
        assertThat(refusal.grant()).extracting(Grant::quota, Grant::capacity, Grant::remaining)
                .containsExactly("api", 2L, 0L);
        assertThat(refusal.getStackTrace()).anyMatch(frame -> frame.getClassName().equals(getClass().getName()));

        assertThatThrownBy(client.tryAcquire(request.cost(3))::orElseThrow)
                .isInstanceOf(SluiceException.OverBurst.class);
        assertThatThrownBy(() -> client.tryAcquire("absent")).isInstanceOf(SluiceException.NotFound.class);
    }

    @Test
    void severalQuotasAreAllChargedOrNone() {
        QuotaRequest both = QuotaRequest.of("api, user").key("several").keyFor("user", "ann").costFor("user", 6);
        assertThat(client.tryAcquireAsync(both).join().granted()).isTrue();
        assertThat(client.tryAcquire(both).refusal().orElseThrow().limit()).contains("user");
        assertThat(client.tryAcquire(API.key("several").cost(0)).grant().remaining()).isEqualTo(1);
    }

    @Test
    void whatCannotBeAskedIsRefusedBeforeItIsSent() {
        assertThatIllegalArgumentException().isThrownBy(() -> QuotaRequest.of("api,"));
        assertThatIllegalArgumentException().isThrownBy(() -> API.cost(-1));
        assertThatIllegalArgumentException().isThrownBy(() -> API.keyFor("user", "ann"));
        assertThatIllegalArgumentException().isThrownBy(() -> client.acquire(API.reserve()));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> API.timeout(Eventually.PATIENCE).maxSilence(Eventually.PATIENCE));
    }

    @Test
    void manyThreadsGetExactlyTheQuota() throws InterruptedException {
        AtomicInteger granted = new AtomicInteger();
        List<Thread> threads = Stream.generate(() -> new Thread(() -> granted.addAndGet(
                (int) IntStream.range(0, 5).filter(i -> client.tryAcquire("crowd").granted()).count())))
                .limit(100).toList();
        threads.forEach(Thread::start);
        for (Thread thread : threads) {
            thread.join();
        }
        assertThat(granted).hasValue(100);
    }

    @Test
    void aWaiterThatGivesUpTakesNoPermitWithIt() throws Exception {
        QuotaRequest request = SLOT.key("waiters");
        Permit first = client.hold(request);
        client.holdAsync(request).cancel(false);
        assertThatThrownBy(client.holdAsync(request).orTimeout(20, TimeUnit.MILLISECONDS)::join)
                .hasCauseInstanceOf(TimeoutException.class);
        assertThatThrownBy(() -> client.hold(request.timeout(Duration.ofMillis(20))))
                .isInstanceOf(SluiceException.class);

        FutureTask<Permit> interrupted = new FutureTask<>(() -> client.hold(request));
        Thread waiter = new Thread(interrupted);
        waiter.start();
        Eventually.until("it waits", () -> waiter.getState() == Thread.State.WAITING);
        waiter.interrupt();
        assertThatThrownBy(interrupted::get).hasCauseInstanceOf(SluiceException.Canceled.class);

        CompletableFuture<Permit> next = client.holdAsync(request);
        first.release();
        next.join().release();
    }

    @Test
    void acquireGivesAPermitBackAndPointsToHold() {
        for (String quotas : List.of("slot", "prices", "user,slot")) {
            QuotaRequest request = QuotaRequest.of(quotas).key("unkept");
            for (ThrowingCallable call : List.<ThrowingCallable>of(() -> client.acquire(request),
                    () -> client.tryAcquire(request))) {
                assertThatThrownBy(call).isInstanceOf(SluiceException.BadRequest.class).hasMessageContaining("hold");
                client.flush();
            }
            client.hold(request.maxWait(Duration.ZERO)).release();
            client.flush();
        }
    }

    @Test
    void aBreakerLearnsOnlyFromFailures() {
        QuotaRequest request = QuotaRequest.of("prices").key("backend");
        for (Permit.Outcome outcome : List.of(Permit.Outcome.ABANDONED, Permit.Outcome.ABANDONED,
                Permit.Outcome.FAILED, Permit.Outcome.FAILED)) {
            try (Permit permit = client.hold(request.maxWait(Duration.ZERO))) {
                permit.release(outcome);
            }
            client.flush();
        }
        assertThatThrownBy(() -> client.hold(request.maxWait(Duration.ZERO)))
                .isInstanceOf(SluiceException.BreakerOpen.class);
    }

    @Test
    void aReservationIsSettledOnce() {
        QuotaRequest tokens = QuotaRequest.of("tokens").key("acme");
        Permit permit = client.hold(tokens.cost(800).reserve());
        permit.settle(100);
        permit.settle(500);
        try (Permit unused = client.hold(tokens.cost(800).reserve())) {
            unused.settleAsync(Map.of("tokens", 0L), Permit.Outcome.OK);
        }
        client.flush();
        assertThat(client.acquire(tokens.cost(0)).remaining()).isEqualTo(900);

        Permit released = client.hold(tokens.cost(2).reserve());
        released.release();
        assertThatThrownBy(() -> released.settle(1)).isInstanceOf(SluiceException.LeaseExpired.class);
    }
}

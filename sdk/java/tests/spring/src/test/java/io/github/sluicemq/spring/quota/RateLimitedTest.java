package io.github.sluicemq.spring.quota;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatException;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.nodes.Eventually;
import io.github.sluicemq.spring.RateLimited;
import io.github.sluicemq.spring.SharedCluster;
import io.github.sluicemq.spring.SluiceAutoConfiguration;
import io.reactivex.rxjava3.core.Single;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetAddress;
import java.security.Principal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.aop.Advisor;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.aop.AopAutoConfiguration;
import org.springframework.boot.test.util.TestPropertyValues;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.cache.concurrent.ConcurrentMapCacheManager;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Role;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.security.access.AccessDeniedException;
import org.springframework.security.authorization.method.AuthorizationManagerBeforeMethodInterceptor;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.support.SimpleTransactionStatus;
import reactor.core.Disposable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;
import reactor.core.scheduler.Schedulers;

@Timeout(120)
class RateLimitedTest {
    private static AnnotationConfigApplicationContext context;
    private static Shop shop;
    private static Quotas quotas;

    private final String key = UUID.randomUUID().toString();

    @BeforeAll
    static void start() {
        context = new AnnotationConfigApplicationContext();
        TestPropertyValues.of(SharedCluster.properties()).and("shop.quota=credits").applyTo(context);
        context.register(Service.class);
        context.refresh();
        shop = context.getBean(Shop.class);
        quotas = new Quotas(context.getBean(SluiceClient.class));
    }

    @AfterAll
    static void stop() {
        context.close();
    }

    @Test
    void eachKeyHasItsQuotaAndThenTheFallback() {
        assertThat(shop.report(key)).isEqualTo(shop.report(key)).isEqualTo("the report of " + key);
        assertThat(shop.report(key)).isEqualTo(key + " is over twice");
        assertThat(shop.report("other-" + key)).startsWith("the report");
    }

    @Test
    void expressionsReadArgumentsBeansAndProperties() {
        shop.ship(new Shop.Order(key, 6.5));
        assertThat(quotas.remaining("credits", "tenant-" + key)).isEqualTo(93);
    }

    @Test
    void whatHasNoTextOfItsOwnIsNoKeyAloneOrAsAPart() {
        record Pair(String name, Object part) {
        }

        Runnable lambda = () -> { };
        List<Object> circle = new ArrayList<>();
        circle.add(circle);
        for (Object unfit : List.of(Mono.just("ann"), Flux.just("ann"), Single.just("ann"), Stream.of("ann"), lambda,
                CompletableFuture.completedFuture("ann"), new String[] {"ann"}, new Object(), Optional.empty(), circle,
                List.of(new Object()), Map.of("a", new int[1]), Optional.of(Mono.empty()), new Pair("a", lambda))) {
            assertThatIllegalArgumentException().as("%s", unfit.getClass()).isThrownBy(() -> shop.spend(unfit, 1L))
                    .withMessageContaining("Shop.spend");
            assertThatIllegalArgumentException().as("%s", unfit.getClass()).isThrownBy(() -> shop.spendAs(unfit))
                    .withMessageContaining("Shop.spendAs");
        }

        Principal user = () -> key;
        shop.spendAs(Optional.of(user));
        assertThat(quotas.remaining("credits", "user:" + key)).isEqualTo(99);
        shop.spend(List.of(user, OptionalLong.of(7), new Pair("a", null)), 1L);
        assertThat(quotas.remaining("credits", "[" + key + ", 7, Pair[name=a, part=null]]")).isEqualTo(99);
    }

    @Test
    void noKeyOrCostEscapesTheQuota() throws IOException {
        assertThatIllegalArgumentException().isThrownBy(() -> shop.spend(null, 1L))
                .withMessageContainingAll("Shop.spend", "is null", "?: 'anonymous'");
        assertThatIllegalArgumentException().isThrownBy(() -> shop.spend(new byte[1], 1L))
                .withMessageContaining("no toString");
        assertThatIllegalArgumentException().isThrownBy(() -> shop.spend(key, -1L)).withMessageContaining("is -1");
        assertThatIllegalArgumentException().isThrownBy(() -> shop.spend(key, null)).withMessageContaining("is null");
        assertRefused("over_burst", () -> shop.spend(key, Long.MAX_VALUE));
        shop.spend(key.repeat(1000), 100L);
        assertRefused("quota_exceeded", () -> shop.spend(key.repeat(1000), 1L));
        shop.spend(InetAddress.getByName("2001:db8::7"), 5L);
        assertThat(quotas.remaining("credits", "2001:db8::/64")).isEqualTo(95);
    }

    @Test
    void severalQuotasAreAllChargedOrNone() {
        shop.both("address-" + key, key);
        shop.both("address-" + key, key);
        assertRefused("quota_exceeded", () -> shop.both("address-" + key, key));
        assertThat(quotas.remaining("credits", "address-" + key)).isEqualTo(80);
    }

    @Test
    void aMisspeltQuotaIsNoRefusal() {
        assertThatExceptionOfType(SluiceException.NotFound.class).isThrownBy(shop::misspelt);
    }

    @Test
    void aPermitIsHeldForTheCallAndIsFreeForTheNext() throws Exception {
        shop.call(key, () -> {
            assertRefused("quota_exceeded", () -> shop.call(key, () -> "inner"));
            return "outer";
        });
        for (int i = 0; i < 50; i++) {
            assertThat(shop.call(key, () -> "next")).isEqualTo("next");
        }
    }

    @Test
    void anExceptionOpensTheBreaker() {
        assertThatExceptionOfType(IOException.class).isThrownBy(() -> shop.call(key, failing(new IOException())));
        assertThat(quotas.hasFailed(key)).isTrue();
        assertRefused("breaker_open", () -> shop.call(key, () -> "never"));
    }

    @Test
    void onlyTheNamedExceptionsAreFailures() {
        Function<Exception, Boolean> counts = failure -> {
            String own = key + failure;
            assertThatException().isThrownBy(() -> shop.callPickily(own, failing(failure))).isSameAs(failure);
            return quotas.hasFailed(own);
        };
        assertThat(counts.apply(new IOException())).isTrue();
        assertThat(counts.apply(new EOFException())).isFalse();
        assertThat(counts.apply(new IllegalStateException())).isFalse();
    }

    @Test
    void anEstimateIsCorrectedFromTheResult() {
        shop.ask(key, 5);
        assertThat(quotas.remaining("credits", key)).isEqualTo(95);
        shop.askInParts(key).blockLast();
        assertThat(quotas.remaining("credits", key)).isEqualTo(88);
    }

    @Test
    void aReservationIsSettledAlsoAfterAFailure() {
        CompletableFuture<String> work = new CompletableFuture<>();
        CompletableFuture<String> result = shop.askLater(key,
                reservation -> work.whenComplete((value, failure) -> reservation.used(30)));
        assertThat(quotas.remaining("credits", key)).isEqualTo(20);
        work.completeExceptionally(new IOException());
        assertThatException().isThrownBy(result::join).withCauseInstanceOf(IOException.class);
        assertThat(quotas.remaining("credits", key)).isEqualTo(70);
        assertThatIllegalStateException().isThrownBy(() -> Reservation.of("credits"));
    }

    @Test
    void aFutureHoldsItsPermitUntilItEnds() {
        CompletableFuture<String> work = new CompletableFuture<>();
        CompletableFuture<String> result = shop.future(key, work);
        assertThatException().isThrownBy(shop.future(key, work)::join).withCauseInstanceOf(RefusedException.class);
        work.completeExceptionally(new IOException());
        assertThatException().isThrownBy(result::join).withCauseInstanceOf(IOException.class);
        assertThat(quotas.hasFailed(key)).isTrue();
    }

    @Test
    void cancellingAFutureCancelsTheWorkAndIsNoFailure() {
        CompletableFuture<String> work = new CompletableFuture<>();
        shop.future(key, work).cancel(true);
        assertThat(work).isCancelled();
        assertThat(quotas.hasFailed(key)).isFalse();
    }

    @Test
    void aFutureWaitsForRoomWithoutItsCaller() {
        CompletableFuture<String> first = new CompletableFuture<>();
        shop.future(key, first);
        AtomicInteger started = new AtomicInteger();
        shop.queue(key, () -> CompletableFuture.completedFuture("call " + started.incrementAndGet()))
                .toCompletableFuture().cancel(true);
        CompletionStage<String> second =
                shop.queue(key, () -> CompletableFuture.completedFuture("call " + started.incrementAndGet()));
        assertThat(second).isNotDone();
        first.complete("done");
        assertThat(second.toCompletableFuture().join()).isEqualTo("call 1");
    }

    @Test
    void aPublisherAcquiresOnEachSubscription() {
        AtomicInteger calls = new AtomicInteger();
        Mono<String> mono = shop.mono(key, () -> "call " + calls.incrementAndGet());
        assertThat(quotas.remaining("twice", key)).isEqualTo(2);
        assertThat(mono.repeat(2).collectList().block()).containsExactly("call 1", "call 2", "busy");
    }

    @Test
    void aFluxHoldsItsPermitUntilItIsCancelledOrFails() {
        AtomicReference<String> seen = new AtomicReference<>();
        Disposable subscription = shop.flux(key, Flux.just("a").concatWith(Flux.never())).subscribe(seen::set);
        Eventually.until("it has begun", () -> seen.get() != null);
        assertRefused("quota_exceeded", () -> shop.flux(key, Flux.empty()).blockLast());
        subscription.dispose();
        assertThat(quotas.hasFailed(key)).isFalse();

        String failing = "failing-" + key;
        assertThatIllegalStateException()
                .isThrownBy(() -> shop.flux(failing, Flux.error(new IllegalStateException())).blockLast());
        assertThat(quotas.hasFailed(failing)).isTrue();
    }

    @Test
    void aMonoWaitsForRoomWithoutItsEventLoop() {
        CompletableFuture<String> first = new CompletableFuture<>();
        shop.future(key, first);
        Sinks.One<String> work = Sinks.one();
        CompletableFuture<String> second =
                shop.queueMono(key, work::asMono).subscribeOn(Schedulers.single()).toFuture();
        Schedulers.single().schedule(() -> first.complete("the loop is free"));
        work.tryEmitValue("second");
        assertThat(second.join()).isEqualTo("second");
    }

    @Test
    void aSubscriptionThatIsCancelledAtAnyMomentHoldsNothing() {
        for (int i = 0; i < 100; i++) {
            Disposable subscription = shop.queueMono(key, Mono::never).subscribe();
            for (long until = System.nanoTime() + i * 30_000L; System.nanoTime() - until < 0;) {
                Thread.onSpinWait();
            }
            subscription.dispose();
        }
        assertThat(shop.queueMono(key, () -> Mono.just("free")).block()).isEqualTo("free");
    }

    @Test
    void otherReactiveTypesAreAdapted() {
        assertThat(shop.single(key).repeat(2).toList().blockingGet()).containsExactly("one", "one");
        assertRefused("quota_exceeded", shop.single(key)::blockingGet);
    }

    @Test
    void anAsyncMethodHoldsItsPermitOnItsExecutor() throws Exception {
        assertThat(shop.inBackground(key, () -> Thread.currentThread().getName() + " " + quotas.isSlotHeld(key)).join())
                .startsWith("background-").endsWith(" true");
    }

    @Test
    void aDeniedCallSpendsNothingAndARefusedOneBeginsNoTransaction() {
        assertThatExceptionOfType(AccessDeniedException.class).isThrownBy(() -> shop.transfer(key, false));
        shop.transfer(key, true);
        shop.transfer(key, true);
        assertRefused("quota_exceeded", () -> shop.transfer(key, true));
        assertThat(context.getBean(Transactions.class).begun).hasValue(2);
    }

    @Test
    void aFallbackIsNotCached() {
        shop.price(key, "tea");
        shop.price(key, "tea");
        assertThat(shop.price(key, "coffee")).isEqualTo("no price");
        SharedCluster.get().cli("quota", "reset", "twice", "--key", key);
        assertThat(shop.price(key, "coffee")).isEqualTo("price of coffee");
    }

    @Test
    void aClassCoversTheMethodsThatHaveNoAnnotationOfTheirOwn() {
        Archive archive = context.getBean(Archive.class);
        assertThat(archive.toString()).isEqualTo("archive");
        assertThat(archive.read(key)).isEqualTo(archive.list(key)).isEqualTo("found");
        assertThat(archive.read(key)).isEqualTo("closed");
        assertThat(archive.export(key)).isEqualTo("exported");
        assertThat(quotas.remaining("credits", key)).isEqualTo(99);
    }

    @Test
    void anInterfaceCoversItsImplementationsAndProxies() {
        assertThat(context.getBean("catalog", Catalog.class).find(key)).isEqualTo("found");
        assertThat(context.getBean("remoteCatalog", Catalog.class).find(key)).isEqualTo("remote");
        assertRefused("quota_exceeded", () -> context.getBean("lambdaCatalog", Catalog.class).find(key));
    }

    private static void assertRefused(String code, ThrowingCallable call) {
        assertThatExceptionOfType(RefusedException.class).isThrownBy(call)
                .extracting(RefusedException::code).isEqualTo(code);
    }

    private static Callable<String> failing(Exception failure) {
        return () -> {
            throw failure;
        };
    }

    @RateLimited(value = "twice", key = "#owner", fallback = "closed")
    static class Archive {
        public String read(String owner) {
            return "found";
        }

        String list(String owner) {
            return "found";
        }

        @RateLimited(value = "credits", key = "#owner")
        public String export(String owner) {
            return "exported";
        }

        public String closed() {
            return "closed";
        }

        @Override
        public String toString() {
            return "archive";
        }
    }

    @RateLimited(value = "twice", key = "#owner")
    interface Finder<T> {
        T find(T owner);
    }

    interface Catalog extends Finder<String> {
    }

    static class LocalCatalog implements Catalog {
        @Override
        public String find(String otherwiseNamed) {
            return "found";
        }

        public void notOfTheInterface() {
        }
    }

    public static class Tenants {
        public String of(String customer) {
            return "tenant-" + customer;
        }
    }

    static class Transactions implements PlatformTransactionManager {
        final AtomicInteger begun = new AtomicInteger();

        @Override
        public TransactionStatus getTransaction(TransactionDefinition definition) {
            begun.incrementAndGet();
            return new SimpleTransactionStatus();
        }

        @Override
        public void commit(TransactionStatus status) {
        }

        @Override
        public void rollback(TransactionStatus status) {
        }
    }

    @Configuration(proxyBeanMethods = false)
    @EnableAsync(proxyTargetClass = true)
    @EnableCaching
    @EnableTransactionManagement
    @Import({Shop.class, Archive.class, Transactions.class})
    @ImportAutoConfiguration({
        AopAutoConfiguration.class, SluiceAutoConfiguration.class, RateLimitedAutoConfiguration.class
    })
    static class Service {
        @Bean
        @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
        static Advisor preAuthorize() {
            return AuthorizationManagerBeforeMethodInterceptor.preAuthorize();
        }

        @Bean
        Tenants tenants() {
            return new Tenants();
        }

        @Bean
        Catalog catalog() {
            return new LocalCatalog();
        }

        @Bean
        Catalog lambdaCatalog() {
            return owner -> "lambda";
        }

        /** As a repository or a declarative HTTP client is made. */
        @Bean
        Catalog remoteCatalog() {
            return ProxyFactory.getProxy(Catalog.class, (MethodInterceptor) call -> "remote");
        }

        @Bean
        CacheManager cacheManager() {
            return new ConcurrentMapCacheManager();
        }

        @Bean
        SimpleAsyncTaskExecutor taskExecutor() {
            return new SimpleAsyncTaskExecutor("background-");
        }
    }
}

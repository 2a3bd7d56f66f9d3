package io.github.sluicemq.spring.quota;

import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.spring.RateLimited;
import io.reactivex.rxjava3.core.Single;
import java.io.EOFException;
import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Function;
import java.util.function.Supplier;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.scheduling.annotation.Async;
import org.springframework.security.access.prepost.PreAuthorize;
import org.springframework.transaction.annotation.Transactional;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** A bean with a method for each use of the annotation. Most take their work from the test. */
class Shop {
    public record Order(String customer, double weight) {
    }

    public record Answer(long tokens) {
    }

    @RateLimited(value = "twice", key = "#userId", fallback = "busy")
    public String report(String userId) {
        return "the report of " + userId;
    }

    private String busy(String userId, RefusedException refusal) {
        return userId + " is over " + refusal.limit().orElseThrow();
    }

    @RateLimited(value = "${shop.quota}", key = "@tenants.of(#order.customer)", cost = "#order.weight")
    public void ship(Order order) {
    }

    @RateLimited(value = "credits", key = "#key", cost = "#cost")
    public void spend(Object key, Long cost) {
    }

    @RateLimited(value = "credits", key = "'user:' + #user")
    public void spendAs(Object user) {
    }

    @RateLimited(value = "credits", key = "#address", cost = "10")
    @RateLimited(value = "twice", key = "#user")
    public void both(String address, String user) {
    }

    @RateLimited(value = "misspelt", fallback = "nothing")
    public void misspelt() {
    }

    void nothing() {
    }

    @RateLimited(value = {"slot", "fuse"}, key = "#key")
    public String call(String key, Callable<String> work) throws Exception {
        return work.call();
    }

    @RateLimited(value = "slot,fuse", key = "#p0", failOn = IOException.class, ignore = EOFException.class)
    public String callPickily(String key, Callable<String> work) throws Exception {
        return work.call();
    }

    @RateLimited(value = "slot", key = "#key", maxWait = "60s")
    public CompletionStage<String> queue(String key, Supplier<CompletableFuture<String>> work) {
        return work.get();
    }

    @RateLimited(value = "credits", key = "#key", cost = "80", used = "#result.tokens")
    public Answer ask(String key, long tokens) {
        return new Answer(tokens);
    }

    @RateLimited(value = "credits", key = "#key", cost = "80", used = "#result.tokens")
    @RateLimited(value = "slot", key = "#key")
    public Flux<Answer> askInParts(String key) {
        return Flux.just(new Answer(3), new Answer(7));
    }

    @RateLimited(value = "credits", key = "#key", cost = "80", reserve = true)
    public CompletableFuture<String> askLater(String key, Function<Reservation, CompletableFuture<String>> work) {
        return work.apply(Reservation.of("credits"));
    }

    @RateLimited(value = {"slot", "fuse"}, key = "#key")
    public CompletableFuture<String> future(String key, CompletableFuture<String> work) {
        return work;
    }

    @RateLimited(value = {"slot", "fuse"}, key = "#key")
    public Flux<String> flux(String key, Flux<String> work) {
        return work;
    }

    @RateLimited(value = "slot", key = "#key", maxWait = "60s")
    public Mono<String> queueMono(String key, Supplier<Mono<String>> work) {
        return work.get();
    }

    @RateLimited(value = "twice", key = "#key", fallback = "busyMono")
    public Mono<String> mono(String key, Supplier<String> eagerWork) {
        return Mono.just(eagerWork.get());
    }

    Mono<String> busyMono() {
        return Mono.just("busy");
    }

    @RateLimited(value = "twice", key = "#key")
    public Single<String> single(String key) {
        return Single.just("one");
    }

    @Async
    @RateLimited(value = "slot", key = "#key", maxWait = "60s")
    public CompletableFuture<String> inBackground(String key, Callable<String> work) throws Exception {
        return CompletableFuture.completedFuture(work.call());
    }

    @PreAuthorize("#allowed")
    @Transactional
    @RateLimited(value = "twice", key = "#key")
    public void transfer(String key, boolean allowed) {
    }

    @Cacheable("prices")
    @RateLimited(value = "twice", key = "#key", fallback = "noPrice")
    public String price(String key, String item) {
        return "price of " + item;
    }

    String noPrice(String key, String item) {
        return "no price";
    }
}

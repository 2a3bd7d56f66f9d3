package io.github.sluicemq.spring.messaging;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.HopelessException;
import io.github.sluicemq.SnoozeException;
import io.github.sluicemq.spring.RateLimited;
import java.io.IOException;
import java.time.Duration;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.messaging.Message;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.Headers;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.validation.annotation.Validated;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

/** The listeners of the service under test. */
@RestController
class Shop {
    private final Inbox inbox;
    private final SluiceTemplate template;
    private final JdbcTemplate database;
    private final CountDownLatch crowd = new CountDownLatch(6);

    record Order(int orderNumber, LocalDate due) {
    }

    Shop(Inbox inbox, SluiceTemplate template, JdbcTemplate database) {
        this.inbox = inbox;
        this.template = template;
        this.database = database;
    }

    @SluiceListener(value = "${shop.queue}", prefetch = "${shop.prefetch:5}")
    void order(@Validated Order order, @Header(SluiceHeaders.KEY) String key, @Header int id,
            @Header Optional<String> note, Delivery delivery) {
        inbox.add("orders", List.of(order, key, id, note, delivery.text(), delivery.headers().get("content-type")));
    }

    @SluiceListener("shop.lists")
    void list(Message<List<Order>> message, @Headers Map<String, String> headers) {
        inbox.add("lists", List.of(message.getPayload(), headers.get(SluiceHeaders.ATTEMPT)));
    }

    @SluiceListener("shop.text")
    @SluiceListener(topic = "shop.news.>")
    void text(String text) {
        inbox.add("text", text);
    }

    @SluiceListener(topic = "shop.news.eu")
    @SluiceListener("shop.wrapped")
    void wrapped(Message<String> message) {
        inbox.add("wrapped", message.getPayload());
    }

    @SluiceListener(topic = "shop.news.eu", durable = "shop-archive")
    void bytes(byte[] bytes) {
        inbox.add("bytes", bytes);
    }

    @SluiceListener("shop.*.dead")
    void dead(Delivery letter) {
        inbox.add(letter.origin() + ".dead", letter);
    }

    @SluiceListener(value = "shop.crowd", concurrency = "2-6")
    void crowd() throws InterruptedException {
        crowd.countDown();
        crowd.await();
        inbox.add("crowd", true);
    }

    @SluiceListener("shop.verdicts")
    void verdict(String wish, @Header(SluiceHeaders.ATTEMPT) int attempt) throws IOException {
        boolean first = inbox.of(wish).isEmpty();
        inbox.add(wish, attempt);
        if (first) {
            switch (wish) {
                case "snooze" -> throw new SnoozeException(Duration.ofMillis(1));
                case "hopeless" -> throw new HopelessException("no such customer");
                default -> throw new IOException("the disk is busy");
            }
        }
    }

    @SluiceListener("shop.future")
    CompletableFuture<Void> future(Delivery delivery) {
        CompletableFuture<Void> result = new CompletableFuture<>();
        inbox.add("shop.future", new Running(delivery, result));
        return result;
    }

    @SluiceListener("shop.mono")
    Mono<Void> mono(Delivery delivery) {
        return Mono.fromFuture(() -> {
            CompletableFuture<Void> result = new CompletableFuture<>();
            inbox.add("shop.mono", new Running(delivery, result));
            return result;
        });
    }

    record Running(Delivery delivery, CompletableFuture<Void> result) {
    }

    @SluiceListener("shop.limited")
    @RateLimited(value = {"shop-wide", "shop-slot"}, key = "#key", cost = "#cost")
    public void limited(int cost, @Header(SluiceHeaders.KEY) String key, Delivery delivery) {
        inbox.add("limited", delivery.attempt());
    }

    @SluiceListener("shop.booked")
    @Transactional
    public void book(Delivery delivery) {
        database.update("insert into bookings values (?)", delivery.attempt());
        template.send("shop.text", "booked at attempt " + delivery.attempt());
        if (delivery.attempt() == 1) {
            throw new IllegalStateException("not yet");
        }
    }

    @SluiceListener("shop.relay")
    void relay(Delivery delivery) {
        template.executeInTransaction(batch -> batch.send("shop.text", delivery.body()).ack(delivery));
        inbox.add("relay", delivery.isSettled());
    }

    @PostMapping("/checkout")
    public void checkout() {
        template.send("shop.traced", "hello");
    }

    @SluiceListener("shop.traced")
    void traced(@Header String traceparent) {
        template.sendAsync("shop.onward", traceparent);
        inbox.add("traced", traceparent);
    }
}

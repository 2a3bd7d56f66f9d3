package com.example.notifications;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import org.springframework.stereotype.Component;
import org.springframework.util.function.SingletonSupplier;

/** A web server that plays all the merchants, who are named for how they behave. */
@Component
final class Merchants implements AutoCloseable {
    static final List<String> NAMES = List.of("healthy", "slow", "busy", "flaky", "down", "closed");
    private static final String HOST = "127.0.0.1";
    private static final int BACKLOG = 256;

    private final Ledger ledger;
    private final HttpServer server = HttpServer.create(new InetSocketAddress(HOST, 0), BACKLOG);
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Supplier<Instant> busyUntil = SingletonSupplier.of(() -> Instant.now().plusSeconds(1));

    Merchants(Ledger ledger) throws IOException {
        this.ledger = ledger;
        server.createContext("/", this::answer);
        server.setExecutor(threads);
        server.start();
    }

    /** Gives one payment in twenty to each troubled merchant, and the rest to the healthy one. */
    static String nameFor(int payment) {
        int turn = payment % 20;
        return NAMES.get(turn < NAMES.size() ? turn : 0);
    }

    URI addressOf(String merchant) {
        return URI.create("http://" + HOST + ":" + server.getAddress().getPort() + "/" + merchant);
    }

    private void answer(HttpExchange exchange) throws IOException {
        try (exchange) {
            exchange.getRequestBody().readAllBytes();
            String merchant = exchange.getRequestURI().getPath().substring(1);
            String id = exchange.getRequestHeaders().getFirst("Idempotency-Key");
            exchange.sendResponseHeaders(statusFrom(merchant, id), -1);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private int statusFrom(String merchant, String id) throws InterruptedException {
        if (merchant.equals("down")) {
            return 503;
        }
        if (merchant.equals("closed")) {
            return 410;
        }
        if (merchant.equals("busy") && Instant.now().isBefore(busyUntil.get())) {
            return 429;
        }
        if (merchant.equals("slow")) {
            Thread.sleep(500);
        }
        boolean first = ledger.hear(merchant, id);
        // The flaky one takes the notification, then fails before it can say so.
        return first && merchant.equals("flaky") ? 502 : 200;
    }

    @Override
    public void close() {
        server.stop(0);
        threads.shutdownNow();
    }
}

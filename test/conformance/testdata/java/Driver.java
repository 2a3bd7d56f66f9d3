import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.CompletableFuture.completedFuture;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.HopelessException;
import io.github.sluicemq.Message;
import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.Receipt;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceConsumer;
import io.github.sluicemq.SnoozeException;
import io.github.sluicemq.TraceContext;
import io.github.sluicemq.Transaction;
import io.github.sluicemq.WhenFull;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/** The driver of the Java client. */
final class Driver {
    private static final Map<String, ?> NOTHING = Map.of();

    private final Map<String, Consumer<Command>> lanes = new ConcurrentHashMap<>();
    private final Map<String, SluiceClient> clients = new ConcurrentHashMap<>();
    private final Map<String, CompletableFuture<SluiceConsumer>> consumers = new ConcurrentHashMap<>();
    private final Map<String, Permit> permits = new ConcurrentHashMap<>();

    public static void main(String[] args) throws IOException {
        Driver driver = new Driver();
        Executor threads = Executors.newCachedThreadPool();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            Command command = Command.parse(line);
            if (command.has("on")) {
                driver.lanes.get(command.text("on")).accept(command);
            } else {
                threads.execute(() -> driver.run(command, null));
            }
        }
        System.exit(0);
    }

    /** The delivery is that of the handler in which the command runs, if any. */
    private void run(Command command, Delivery delivery) {
        TraceContext.Scope scope = TraceContext.of(command.text("traceparent"), command.text("tracestate"))
                .map(TraceContext::makeCurrent).orElse(null);
        try (scope) {
            perform(command, delivery).whenComplete(command::answer);
        } catch (RuntimeException e) {
            command.answer(NOTHING, e);
        }
    }

    private CompletableFuture<Map<String, ?>> perform(Command command, Delivery delivery) {
        SluiceClient client = clients.get(command.text("client"));
        switch (command.verb()) {
            case "connect" -> connect(command);
            case "close" -> client.close();
            case "publish" -> {
                Message message = message(command);
                return completedFuture(describe(command.duration("timeout_ms")
                        .map(timeout -> client.publish(message, timeout)).orElseGet(() -> client.publish(message))));
            }
            case "send" -> {
                return send(client, command).thenApply(Driver::describe);
            }
            case "commit" -> commit(client, command, delivery);
            case "consume" -> {
                return consume(client, command).finished().thenApply(ended -> NOTHING);
            }
            case "stop" -> consumers.get(command.text("consumer")).join().stop();
            case "acquire" -> {
                if (command.has("wait_ms")) {
                    return client.acquireAsync(request(command)).thenApply(grant -> NOTHING);
                }
                long remaining = client.tryAcquire(demand(command)).orElseThrow().remaining();
                return completedFuture(Map.of("remaining", remaining));
            }
            case "hold" -> {
                Permit permit = client.hold(request(command));
                permits.put(command.id(), permit);
                permit.lost().thenRun(() -> command.emit("lost", NOTHING));
            }
            case "release" -> permits.get(command.text("permit"))
                    .release(command.has("failed") ? Permit.Outcome.FAILED : Permit.Outcome.OK);
            case "settle" -> permits.get(command.text("permit")).settle(command.number("used", 0));
            default -> throw new UnsupportedOperationException(command.verb());
        }
        return completedFuture(NOTHING);
    }

    private void connect(Command command) {
        SluiceClient.Builder builder = SluiceClient.builder(command.text("servers"));
        builder.onBlocked((queue, cause) -> command.emit("blocked",
                Map.of("queue", queue, "code", cause.code(), "limit", cause.limit().orElse(""))));
        if (command.has("user")) {
            builder.credentials(command.text("user"), command.text("password"));
        }
        if (command.has("ca")) {
            builder.tlsCa(Path.of(command.text("ca")));
        }
        command.duration("give_up_ms").ifPresent(builder::giveUpAfter);
        clients.put(command.id(), builder.connect());
        Executor thread = Executors.newSingleThreadExecutor();
        lanes.put(command.id(), next -> thread.execute(() -> run(next, null)));
    }

    private static Message message(Command command) {
        Message.Builder builder = Message.toQueue(command.text("queue")).body(command.fields().get("body").get(0))
                .key(command.text("key")).priority(command.number("priority", 4));
        command.duration("delay_ms").ifPresent(builder::delay);
        command.duration("ttl_ms").ifPresent(builder::ttl);
        if (command.has("dedup_id")) {
            builder.dedupId(command.text("dedup_id"));
        }
        if (command.has("fail_when_full")) {
            builder.whenFull(WhenFull.FAIL);
        }
        for (String field : command.fields().keySet()) {
            if (field.startsWith("header.")) {
                builder.header(field.substring("header.".length()), command.text(field));
            }
        }
        return builder.build();
    }

    private static Map<String, ?> describe(Receipt receipt) {
        return Map.of("id", receipt.messageId());
    }

    private static CompletableFuture<Receipt> send(SluiceClient client, Command command) {
        // Each is built afresh, as a program's messages are, so that a benchmark pays for the copy of its body.
        Message first = message(command);
        CompletableFuture<Receipt> last = client.publishAsync(first);
        byte[] body = first.body();
        for (int left = command.number("count", 1) - 1; left > 0; left--) {
            last = client.publishAsync(first.toBuilder().body(body).build());
        }
        return last;
    }

    private static void commit(SluiceClient client, Command command, Delivery delivery) {
        Transaction transaction = client.begin();
        List<byte[]> queues = command.fields().get("queue");
        for (int i = 0; i < queues.size(); i++) {
            transaction.publish(new String(queues.get(i), UTF_8), command.fields().get("body").get(i));
        }
        if (command.has("ack")) {
            transaction.ack(delivery);
        }
        transaction.commit();
    }

    private SluiceConsumer consume(SluiceClient client, Command command) {
        // A handler may start, and so a stop may come, before start returns.
        CompletableFuture<SluiceConsumer> consumer = new CompletableFuture<>();
        consumers.put(command.id(), consumer);
        AtomicLong started = new AtomicLong();
        int skip = command.number("skip", 0);
        consumer.complete(client.consumer(command.text("queue")).concurrency(command.number("concurrency", 1))
                .start(delivery -> {
                    long number = started.incrementAndGet();
                    if (number > skip) {
                        handle(command, command.id() + "." + number, delivery);
                    }
                }));
        return consumer.join();
    }

    private void handle(Command consume, String name, Delivery delivery) throws InterruptedException {
        BlockingQueue<Command> lane = new LinkedBlockingQueue<>();
        lanes.put(name, lane::add);
        Map<String, Object> event = new HashMap<>(Map.of("handler", name, "id", delivery.id(),
                "queue", delivery.destination(), "body", delivery.body(), "key", delivery.key(),
                "priority", delivery.priority(), "expires", delivery.expiresAt().isPresent()));
        event.putAll(Map.of("attempt", delivery.attempt(), "redelivered", delivery.isRedelivered(),
                "origin", delivery.origin(), "reason", delivery.reason(), "failures", delivery.failures()));
        delivery.headers().forEach((header, value) -> event.put("header." + header, value));
        consume.emit("message", event);
        Command next = lane.take();
        for (; !next.verb().equals("return"); next = lane.take()) {
            run(next, delivery);
        }
        next.answer(NOTHING, null);
        end(next, delivery);
    }

    private static void end(Command command, Delivery delivery) {
        Duration delay = command.duration("delay_ms").orElse(Duration.ZERO);
        switch (command.text("verdict")) {
            case "fail" -> delivery.nack(new IOException(command.text("reason")));
            case "throw" -> throw new AssertionError(command.text("reason"));
            case "hopeless" -> throw new HopelessException(command.text("reason"));
            case "snooze" -> throw new SnoozeException(delay);
            case "snooze_key" -> throw SnoozeException.ofKey(delay);
            case "release" -> delivery.release();
            default -> {
            }
        }
    }

    private static QuotaRequest demand(Command command) {
        return QuotaRequest.of(command.text("quota")).key(command.text("key")).cost(command.number("n", 1));
    }

    private static QuotaRequest request(Command command) {
        QuotaRequest request = demand(command).maxWait(command.duration("wait_ms").orElse(Duration.ZERO));
        request = command.duration("timeout_ms").map(request::timeout).orElse(request);
        return command.has("reserve") ? request.reserve() : request;
    }
}

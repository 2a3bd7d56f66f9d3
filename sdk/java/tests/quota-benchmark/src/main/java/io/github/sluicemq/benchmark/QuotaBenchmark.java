package io.github.sluicemq.benchmark;

import io.github.bucket4j.distributed.proxy.optimization.Optimizations;
import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.spring.RateLimited;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.BooleanSupplier;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;

/**
 * 400 threads ask one key for a token, each as soon as its last answer came, and all must be granted. The systems take
 * turns, after one round that warms them up.
 */
public final class QuotaBenchmark {
    private static final int THREADS = 400;
    private static final long PER_SECOND = 100_000_000;
    /** Is not counted, so that no system is measured while its threads start. */
    private static final Duration RAMP_UP = Duration.ofSeconds(1);

    private QuotaBenchmark() {
    }

    /** Takes the number of rounds, and the seconds of each. */
    public static void main(String[] arguments) throws Exception {
        int rounds = Integer.parseInt(arguments[0]);
        Duration length = Duration.ofSeconds(Long.parseLong(arguments[1]));
        try (Cluster cluster = Cluster.start(3).apply("quotas: {api: {rate: " + PER_SECOND + "/s, per: key}}");
                Redis redis = new Redis();
                ConfigurableApplicationContext context = SpringApplication.run(Service.class,
                        "--sluice.servers=" + followerOf(cluster), "--spring.main.banner-mode=off",
                        "--logging.level.root=warn")) {
            Service service = context.getBean(Service.class);
            List<Contender> contenders = List.of(
                    new Contender("`@RateLimited`, three nodes", () -> service.call("hot")),
                    new Contender("Bucket4j on Redis", redis.bucket("plain", PER_SECOND, builder -> builder)),
                    new Contender("Bucket4j on Redis, batching", redis.bucket("batching", PER_SECOND,
                            builder -> builder.withOptimization(Optimizations.batching()))));
            for (int round = 0; round <= rounds; round++) {
                for (Contender contender : contenders) {
                    double rate = measure(contender.acquire, length);
                    if (round > 0) {
                        contender.rates.add(rate);
                    }
                }
            }
            print(contenders);
        }
    }

    /** Most clients are on a follower, which is the longer way. */
    private static String followerOf(Cluster cluster) {
        return cluster.node(cluster.leader() == cluster.node(0) ? 1 : 0).address();
    }

    private static double measure(BooleanSupplier acquire, Duration length)
            throws InterruptedException, ExecutionException {
        LongAdder grants = new LongAdder();
        AtomicBoolean running = new AtomicBoolean(true);
        ExecutorService threads = Executors.newFixedThreadPool(THREADS);
        List<Future<?>> callers = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            callers.add(threads.submit(() -> {
                while (running.get()) {
                    if (!acquire.getAsBoolean()) {
                        throw new IllegalStateException("a token was refused");
                    }
                    grants.increment();
                }
            }));
        }
        threads.shutdown();
        Thread.sleep(RAMP_UP.toMillis());
        long before = grants.sum();
        long began = System.nanoTime();
        Thread.sleep(length.toMillis());
        double rate = (grants.sum() - before) * 1e9 / (System.nanoTime() - began);
        running.set(false);
        for (Future<?> caller : callers) {
            caller.get();
        }
        return rate;
    }

    private static void print(List<Contender> contenders) {
        System.out.printf("| System | Grants/s, median | Range | Sluice's lead |%n|---|--:|--:|--:|%n");
        for (Contender contender : contenders) {
            System.out.printf("| %s | %,.0f | %,.0f to %,.0f | %.2fx |%n", contender.name, contender.median(),
                    Collections.min(contender.rates), Collections.max(contender.rates),
                    contenders.get(0).median() / contender.median());
        }
    }

    private record Contender(String name, BooleanSupplier acquire, List<Double> rates) {
        Contender(String name, BooleanSupplier acquire) {
            this(name, acquire, new ArrayList<>());
        }

        double median() {
            return rates.stream().sorted().toList().get(rates.size() / 2);
        }
    }

    @EnableAutoConfiguration
    static class Service {
        @RateLimited(value = "api", key = "#userId")
        public boolean call(String userId) {
            return true;
        }
    }
}

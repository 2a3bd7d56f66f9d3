package io.github.sluicemq.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.bucket4j.BucketConfiguration;
import io.github.bucket4j.distributed.proxy.RemoteBucketBuilder;
import io.github.bucket4j.redis.lettuce.Bucket4jLettuce;
import io.github.sluicemq.nodes.Eventually;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisConnectionException;
import io.lettuce.core.RedisURI;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import java.util.function.UnaryOperator;

/** One Redis server that stores nothing, which is the fastest that Bucket4j can have. */
final class Redis implements AutoCloseable {
    private final Process server;
    private final RedisClient client;

    Redis() throws IOException {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        int port;
        try (ServerSocket free = new ServerSocket(0, 1, loopback)) {
            port = free.getLocalPort();
        }
        server = new ProcessBuilder("redis-server", "--bind", loopback.getHostAddress(), "--port",
                Integer.toString(port), "--save", "").redirectOutput(ProcessBuilder.Redirect.DISCARD).start();
        Runtime.getRuntime().addShutdownHook(new Thread(server::destroy));
        client = RedisClient.create(RedisURI.create(loopback.getHostAddress(), port));
        Eventually.until("Redis listens", this::listens);
    }

    /** Takes tokens from a bucket of its own, on a connection of its own. */
    BooleanSupplier bucket(String key, long perSecond, UnaryOperator<RemoteBucketBuilder<byte[]>> tuning) {
        BucketConfiguration configuration = BucketConfiguration.builder()
                .addLimit(limit -> limit.capacity(perSecond).refillGreedy(perSecond, Duration.ofSeconds(1))).build();
        var bucket = tuning.apply(Bucket4jLettuce.casBasedBuilder(client).build().builder())
                .build(key.getBytes(UTF_8), () -> configuration);
        return () -> bucket.tryConsume(1);
    }

    @Override
    public void close() {
        client.close();
        server.destroy();
    }

    private boolean listens() {
        try {
            client.connect().close();
            return true;
        } catch (RedisConnectionException e) {
            return false;
        }
    }
}

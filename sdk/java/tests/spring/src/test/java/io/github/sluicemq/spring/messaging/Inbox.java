package io.github.sluicemq.spring.messaging;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.nodes.Eventually;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;

/** What listeners have seen, under names that the tests choose. */
final class Inbox {
    private final Map<String, BlockingQueue<Object>> seen = new ConcurrentHashMap<>();

    void add(String name, Object value) {
        of(name).add(value);
    }

    Object next(String name) throws InterruptedException {
        Object value = of(name).poll(Eventually.PATIENCE.toSeconds(), SECONDS);
        assertThat(value).as("what the listener of %s saw", name).isNotNull();
        return value;
    }

    BlockingQueue<Object> of(String name) {
        return seen.computeIfAbsent(name, absent -> new LinkedBlockingQueue<>());
    }
}

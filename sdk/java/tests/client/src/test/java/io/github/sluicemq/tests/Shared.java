package io.github.sluicemq.tests;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.Message;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.WhenFull;
import io.github.sluicemq.nodes.Cluster;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** One node for all tests that do it no harm. Each uses queues and quotas of its own. */
final class Shared {
    static final Cluster CLUSTER = Cluster.start(1).apply("""
            queues:
              "full.>": {store_limit: 4KiB, when_full: block}
              "retry.>": {backoff: 10ms, max_attempts: 2}
              keyed: {publish_quota: merchant}
            quotas:
              merchant: {rate: 2/h, per: key}
              api: {rate: 2/h, per: key}
              user: {rate: 10/h, per: key}
              crowd: {rate: 100/day}
              tokens: {rate: 1000/month, per: key}
              slot: {algorithm: concurrency, limit: 1, per: key}
              prices: {algorithm: breaker, min_calls: 2, open_for: 1h, per: key}
            """);

    private Shared() {
    }

    static SluiceClient.Builder builder() {
        return SluiceClient.builder(CLUSTER.servers());
    }

    /** Consumes and acks so many messages. */
    static List<Delivery> take(SluiceClient client, String queue, int count) {
        List<Delivery> taken = new CopyOnWriteArrayList<>();
        client.consumer(queue).maxMessages(count).start(taken::add).finished().join();
        return taken;
    }

    static List<String> texts(SluiceClient client, String queue, int count) {
        return take(client, queue, count).stream().map(Delivery::text).toList();
    }

    /** Publishes until the queue has no room. */
    static int fill(SluiceClient client, String queue) {
        Message filler = Message.toQueue(queue).body(new byte[1000]).whenFull(WhenFull.FAIL).build();
        for (int stored = 0; true; stored++) {
            try {
                client.publish(filler);
            } catch (SluiceException.Full e) {
                return stored;
            }
        }
    }
}

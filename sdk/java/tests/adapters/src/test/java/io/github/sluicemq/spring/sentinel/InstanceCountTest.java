package io.github.sluicemq.spring.sentinel;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.nodes.Eventually;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class InstanceCountTest {
    @Test
    void followsInstancesThroughAFailoverAndADeletedQuota() {
        try (Cluster cluster = Cluster.start(3);
                SluiceClient one = SluiceClient.connect(cluster.servers());
                SluiceClient two = SluiceClient.connect(cluster.leader().host() + "," + cluster.servers());
                InstanceCount first = instance(one)) {
            assertThat(first.get()).isOne();
            try (InstanceCount second = instance(two)) {
                Eventually.until("both count two", () -> first.get() == 2 && second.get() == 2);
                cluster.leader().kill();
                cluster.leader();
                cluster.cli("quota", "delete", "sentinel.instances", "--force");
                try (InstanceCount third = instance(one)) {
                    Eventually.until("all count three", () -> first.get() == 3 && second.get() == 3
                            && third.get() == 3);
                }
            }
            Eventually.until("one is left", () -> first.get() == 1);
        }
    }

    private static InstanceCount instance(SluiceClient client) {
        InstanceCount count = new InstanceCount(client, "sentinel", () -> "shop", Eventually.PATIENCE);
        count.start(() -> true, Duration.ofMillis(20));
        return count;
    }
}
